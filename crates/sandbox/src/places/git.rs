//! The folders and files of Git repositories. Git itself is never run: it would obey what a command left there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::nearby::{self, subfolders, text};
use super::{Home, index};
use crate::system;

/// In each Git folder, these name programs to run, or move the files that do.
const SETTINGS: [&str; 5] = ["config", "config.worktree", "hooks", "commondir", "gitdir"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    /// The top of the working tree. All three are resolved.
    pub(crate) root: PathBuf,
    /// Its Git folder.
    pub(crate) folder: PathBuf,
    /// The same, or for a linked worktree the main one's.
    pub(crate) common: PathBuf,
    /// False if only a `.git` file says that the folders are its own. A command may have written that.
    pub(crate) is_confirmed: bool,
}

impl Repository {
    pub(super) fn at(root: &Path) -> Option<Self> {
        let entry = root.join(".git");
        let found = entry.symlink_metadata().ok()?;
        let own = Self {
            root: root.into(),
            folder: entry.clone(),
            common: entry.clone(),
            is_confirmed: found.is_dir(),
        };
        if found.is_dir() {
            return Some(own);
        }
        let linked = || {
            let folder = follow(root, text(&entry)?.strip_prefix("gitdir:")?)?;
            let named = |name| follow(&folder, &text(&folder.join(name))?);
            // A worktree's folder names the `.git` file, and a submodule's the working tree.
            let is_ours = named("gitdir") == Some(entry.clone())
                || values(&folder.join("config"), "worktree")
                    .any(|path| follow(&folder, &path).as_deref() == Some(root));
            let common = named("commondir").unwrap_or_else(|| folder.clone());
            let is_confirmed = is_ours && folder.starts_with(&common) && common.join("objects").is_dir();
            is_confirmed.then(|| Self { root: root.into(), folder: folder.clone(), common, is_confirmed })
        };
        Some(linked().unwrap_or(own))
    }

    pub(super) fn parts(&self) -> Vec<PathBuf> {
        let mut parts = vec![self.root.join(".git"), self.common.clone()];
        parts.dedup();
        parts
    }

    /// What stays as it is while Git changes the rest, in the folders of its worktrees and submodules too.
    pub(crate) fn settings(&self) -> Vec<PathBuf> {
        let (mut settings, mut pending) = (Vec::new(), vec![self.common.clone()]);
        while let Some(folder) = pending.pop() {
            // `HEAD` can be removed while the folder is open, and a setting cannot.
            if SETTINGS.iter().chain(&["HEAD"]).any(|name| folder.join(name).is_file()) {
                settings.extend(SETTINGS.map(|name| folder.join(name)));
                pending.extend(
                    ["worktrees", "modules"].into_iter().flat_map(|name| subfolders(&folder.join(name))),
                );
            } else {
                // A submodule's name may have slashes.
                pending.extend(subfolders(&folder));
            }
        }
        settings
    }

    /// Calls `each` with every tracked path below the root, and whether it is another repository.
    pub(crate) fn tracked(&self, mut each: impl FnMut(&Path, bool)) {
        let is_long = values(&self.common.join("config"), "objectformat").any(|format| format == "sha256");
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        // A split index has most of its entries in a second file.
        let is_index = |name: &[u8]| name == b"index" || name.starts_with(b"sharedindex.");
        for file in entries.filter(|it| is_index(it.file_name().as_encoded_bytes()) && it.path().is_file()) {
            index::read(&fs::read(file.path()).unwrap_or_default(), if is_long { 32 } else { 20 }, &mut each);
        }
    }

    /// The folders in which Git looks for another repository, and obeys that one's settings.
    pub(crate) fn submodules(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.tracked(|path, is_repository| {
            let is_inside = || path.components().all(|part| matches!(part, Component::Normal(_)));
            found.extend(
                (is_repository && path.file_name().is_some() && is_inside()).then(|| self.root.join(path)),
            );
        });
        found
    }

    /// A hook that Git would run, if it has any.
    pub(crate) fn hook(&self, home: &Home) -> Option<PathBuf> {
        let folders = self.configured("hookspath", home).into_iter().chain([self.common.join("hooks")]);
        let runs = |file: &PathBuf| {
            file.metadata().is_ok_and(|it| it.is_file() && (cfg!(windows) || system::mode(&it) & 0o111 != 0))
        };
        let files = folders.flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        files.map(|entry| entry.path()).find(|file| file.extension().is_none() && runs(file))
    }

    /// The paths that its settings, or the user's, give for this key.
    pub(crate) fn configured(&self, key: &str, home: &Home) -> Vec<PathBuf> {
        let files = [self.common.join("config"), self.folder.join("config.worktree")]
            .into_iter()
            .chain(home.git_settings());
        let paths = files.flat_map(|file| {
            // A relative path of hooks starts from the working tree, and an included file's from the including one.
            let base = if key == "path" { file.parent().unwrap_or(&self.root) } else { &self.root };
            values(&file, key).map(|value| base.join(home.expand(&value))).collect::<Vec<_>>()
        });
        paths.collect()
    }
}

/// The one that holds the workspace, and those near its top.
pub(super) fn find(workspace: &Path, home: &Home) -> Vec<Repository> {
    let around = nearby::above(workspace, home).find_map(Repository::at);
    around
        .into_iter()
        .chain(nearby::below(workspace).iter().filter_map(|folder| Repository::at(folder)))
        .collect()
}

fn follow(from: &Path, path: &str) -> Option<PathBuf> {
    from.join(path.trim()).canonicalize().ok()
}

/// The values of a key in a file of Git's settings, in any section.
fn values(file: &Path, key: &str) -> impl Iterator<Item = String> + use<> {
    let text = text(file).unwrap_or_default();
    let values = text.lines().filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        let name = name.rsplit(']').next()?.trim();
        name.eq_ignore_ascii_case(key).then(|| value.trim().trim_matches('"').to_owned())
    });
    values.collect::<Vec<_>>().into_iter()
}
