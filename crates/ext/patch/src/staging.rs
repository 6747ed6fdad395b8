//! Plays a patch's operations in memory, and reduces them to their net changes.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use toolyard_extension_api::{Environment, FileChange, FileKind, Secrets};
use toolyard_text::{code, decode_lossy};

use crate::edit;
use crate::marker::is_marker_like;
use crate::matching::Budget;
use crate::miss::unreadable;
use crate::syntax::{Action, Hunk, Operation};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Content {
    Absent,
    Bytes(Arc<Vec<u8>>),
    /// It exists and can be deleted, but was not read, for this reason.
    Unread(String),
}

impl Content {
    pub(crate) fn of(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Bytes(Arc::new(bytes.into()))
    }

    fn bytes(&self) -> Result<&[u8], &str> {
        match self {
            Self::Absent => Err("No such file or directory"),
            Self::Bytes(bytes) => Ok(bytes),
            Self::Unread(reason) => Err(reason),
        }
    }
}

/// One path, before and after some operations.
pub(crate) struct Transition {
    pub(crate) before: Content,
    pub(crate) after: Content,
    /// Where the file that is here afterwards was before, if it existed.
    pub(crate) origin: Option<PathBuf>,
}

impl Transition {
    /// The other path that the file now at `path` came from.
    fn source(&self, path: &Path) -> Option<&Path> {
        self.origin.as_deref().filter(|origin| *origin != path)
    }

    /// The path that it was renamed from, if that is now free and this one was.
    pub(crate) fn renamed_from<'a>(
        &'a self,
        lookup: impl FnOnce(&Path) -> Option<&'a Self>,
    ) -> Option<(&'a Path, &'a Self)> {
        let path = self.origin.as_deref().filter(|_| self.before == Content::Absent)?;
        Some((path, lookup(path).filter(|source| source.after == Content::Absent)?))
    }
}

pub(crate) struct Staging {
    cwd: PathBuf,
    /// In the order of first mention, each with the spelling of that mention.
    files: IndexMap<PathBuf, (String, Transition)>,
    links: HashSet<PathBuf>,
}

/// What a patch comes to.
pub(crate) struct Outcome {
    pub(crate) changes: Vec<FileChange>,
    /// The `A`, `M` and `D` lines.
    pub(crate) summary: String,
    pub(crate) transitions: Vec<(PathBuf, Transition)>,
}

impl Staging {
    /// Reads every file that the operations name. Errors here and below are for the model.
    pub(crate) async fn load(
        environment: &dyn Environment,
        cwd: &Path,
        operations: &[Operation],
        max_bytes: u64,
    ) -> Result<Self, String> {
        let (mut files, mut links) = (IndexMap::new(), HashSet::new());
        for operation in operations {
            for name in std::iter::once(operation.path.as_str()).chain(operation.move_to()) {
                let path = resolve(cwd, name);
                if files.contains_key(&path) {
                    continue;
                }
                let must_exist = name == operation.path && !matches!(operation.action, Action::Add(_));
                let before = match read(environment, &path, max_bytes, &mut links).await {
                    Ok(Content::Absent) if must_exist => {
                        refuse_look_alike(environment, &path).await.map(|()| Content::Absent)
                    }
                    before => before,
                };
                let before = before.map_err(|reason| match operation.action {
                    Action::Update { .. } if name == operation.path => unreadable(&path, &reason),
                    Action::Delete => format!("Failed to read {}: {reason}", path.display()),
                    _ => format!("Cannot create {}: {reason}", path.display()),
                })?;
                let origin = (before != Content::Absent).then(|| path.clone());
                files.insert(path, (name.to_owned(), Transition { after: before.clone(), before, origin }));
            }
        }
        Ok(Self { cwd: cwd.to_owned(), files, links })
    }

    /// Whether no line that was read as a padded marker can be context, since its file has no such line.
    pub(crate) fn settles_doubts(&self, operations: &[Operation]) -> bool {
        let in_doubt = operations.iter().filter(|operation| operation.in_doubt);
        let paths: HashSet<_> = in_doubt.map(|operation| resolve(&self.cwd, &operation.path)).collect();
        let is_clear = |bytes| !decode_lossy(bytes).split(['\r', '\n']).any(is_marker_like);
        paths.iter().all(|path| self.files[path].1.before.bytes().is_ok_and(is_clear))
    }

    pub(crate) fn play(
        mut self,
        operations: Vec<Operation>,
        patch_bytes: usize,
        secrets: &Secrets,
    ) -> Result<Outcome, String> {
        let read = self.files.values().map(|(_, file)| file.before.bytes().map_or(0, <[u8]>::len));
        let mut budget = Budget::for_input(patch_bytes + read.sum::<usize>());
        for operation in operations {
            let path = resolve(&self.cwd, &operation.path);
            match operation.action {
                Action::Add(text) => self.put(&path, Content::of(text), None)?,
                Action::Delete => {
                    if self.take(&path).0 == Content::Absent {
                        return Err(format!("Failed to read {}: No such file or directory", path.display()));
                    }
                }
                Action::Update { move_to, hunks } => {
                    let (content, origin) = self.take(&path);
                    let content = update(&path, content, &hunks, secrets, &mut budget)?;
                    self.put(&move_to.map_or(path, |to| resolve(&self.cwd, &to)), content, origin)?;
                }
            }
        }
        self.refuse_masks(secrets)?;
        self.reduce()
    }

    fn refuse_masks(&self, secrets: &Secrets) -> Result<(), String> {
        for (path, (_, file)) in &self.files {
            let before = file.source(path).map_or(&file.before, |from| &self.files[from].1.before);
            if writes_mask(
                before.bytes().unwrap_or_default(),
                file.after.bytes().unwrap_or_default(),
                secrets,
            ) {
                return Err(format!(
                    "it would write `{}` into {}. That text only stands for a secret that you are not shown. \
                     Leave such a line unchanged, as context in an '*** Update File', or have the program read \
                     the value from a variable, or ask the user to fill it in.",
                    Secrets::MASK,
                    path.display()
                ));
            }
        }
        Ok(())
    }

    fn take(&mut self, path: &Path) -> (Content, Option<PathBuf>) {
        let file = &mut self.files[path].1;
        (std::mem::replace(&mut file.after, Content::Absent), file.origin.take())
    }

    fn put(&mut self, path: &Path, content: Content, origin: Option<PathBuf>) -> Result<(), String> {
        let file = &mut self.files[path].1;
        if file.after != Content::Absent {
            return Err(format!(
                "{} already exists. Edit it with '*** Update File', or to replace it, \
                 put '*** Delete File' for it earlier in the same patch.",
                path.display()
            ));
        }
        (file.after, file.origin) = (content, origin);
        Ok(())
    }

    fn was_file(&self, path: &Path) -> bool {
        self.files.get(path).is_some_and(|(_, file)| file.before != Content::Absent)
    }

    fn reduce(self) -> Result<Outcome, String> {
        let moved: HashSet<_> = self.files.iter().filter_map(|(path, (_, file))| file.source(path)).collect();
        let (mut changes, mut lines) = (Vec::new(), Vec::new());
        for (path, (name, file)) in &self.files {
            let bytes =
                |content: &Content| content.bytes().map(Vec::from).map_err(|why| unreadable(path, why));
            let occupied = file.before != Content::Absent && !moved.contains(path.as_path());
            // An update writes through a link, and so would overwrite a file that the patch does not name.
            let replaces_link = file.origin.is_none() && self.links.contains(path);
            let (source, path) = (file.source(path), path.clone());
            let (letter, filling) = match (&file.after, source) {
                (Content::Absent, _) if occupied => ('D', None),
                (Content::Absent, _) => continue,
                (after, Some(from)) => {
                    let (old, new) = (bytes(&self.files[from].1.before)?, bytes(after)?);
                    ('M', Some(FileChange::Move { path: from.to_owned(), to: path.clone(), old, new }))
                }
                (after, None) if occupied && !replaces_link => {
                    let (old, new) = (bytes(&file.before)?, bytes(after)?);
                    ('M', Some(FileChange::Update { path: path.clone(), old, new }))
                }
                (after, None) => {
                    let letter = if occupied { 'M' } else { 'A' };
                    (letter, Some(FileChange::Create { path: path.clone(), new: bytes(after)? }))
                }
            };
            if let Some(file) = path.ancestors().skip(1).find(|above| self.was_file(above)) {
                return Err(format!(
                    "{} is a file. Delete it, and make a folder of that name, in two patches.",
                    file.display()
                ));
            }
            if occupied && !matches!(filling, Some(FileChange::Update { .. })) {
                changes.push(FileChange::Delete { path, old: bytes(&file.before).ok() });
            }
            changes.extend(filling);
            lines.push((letter, name));
        }
        lines.sort_by_key(|(letter, _)| "AMD".find(*letter));
        let summary = lines.iter().map(|(letter, name)| format!("{letter} {name}\n")).collect();
        let transitions = self.files.into_iter().map(|(path, (_, file))| (path, file)).collect();
        Ok(Outcome { changes, summary, transitions })
    }
}

/// A mask that is written back destroys the secret, or stands where a program expects one.
pub(crate) fn writes_mask(before: &[u8], after: &[u8], secrets: &Secrets) -> bool {
    let masks = |text: &str| text.matches(Secrets::MASK).count();
    let written = masks(&decode_lossy(after));
    if written == 0 {
        return false;
    }
    let before = decode_lossy(before);
    // A file that only speaks of the mask may go on doing so.
    written > masks(&before) && (masks(&before) == 0 || secrets.mask(&before) != before)
}

async fn read(
    environment: &dyn Environment,
    path: &Path,
    max_bytes: u64,
    links: &mut HashSet<PathBuf>,
) -> Result<Content, String> {
    let Some(metadata) = environment.metadata(path).await.map_err(|error| error.to_string())? else {
        return Ok(Content::Absent);
    };
    links.extend(metadata.is_link.then(|| path.to_owned()));
    Ok(match metadata.kind {
        FileKind::Directory => return Err("it is a folder, and a patch takes files only".into()),
        FileKind::File if metadata.len > max_bytes => Content::Unread(format!(
            "it has {} bytes, and the limit for a patched file is {max_bytes}",
            metadata.len
        )),
        FileKind::File => match environment.read(path, max_bytes).await {
            Ok(bytes) => Content::Bytes(Arc::new(bytes)),
            Err(error) => Content::Unread(error.to_string()),
        },
        _ => Content::Unread("it is not a regular file".into()),
    })
}

fn update(
    path: &Path,
    content: Content,
    hunks: &[Hunk],
    secrets: &Secrets,
    budget: &mut Budget,
) -> Result<Content, String> {
    let bytes = content.bytes().map_err(|reason| unreadable(path, reason))?;
    if hunks.is_empty() {
        return Ok(content);
    }
    edit::apply(path, bytes, hunks, secrets, budget).map(Content::of)
}

/// A write never goes to a file that the patch does not name exactly, so one that looks the same is only pointed out.
async fn refuse_look_alike(environment: &dyn Environment, path: &Path) -> Result<(), String> {
    let found = environment.look_alikes(path).await.unwrap_or_default();
    let Some(other) = found.first().map(|other| other.to_string_lossy()) else { return Ok(()) };
    Err(format!(
        "No such file or directory. If you meant `{other}`, write its name exactly. With its codes it is `{}`, and \
         you wrote `{}`.",
        with_codes(&other),
        with_codes(&path.to_string_lossy())
    ))
}

/// Even an accent can be stored in two ways.
fn with_codes(name: &str) -> String {
    let is_plain = |c: char| c == ' ' || c.is_ascii_graphic();
    name.chars().map(|c| if is_plain(c) { c.into() } else { format!("<{}>", code(c)) }).collect()
}

/// The absolute path without `.` and `..`, so that two spellings of it are one file.
pub(crate) fn resolve(cwd: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in cwd.join(name).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}
