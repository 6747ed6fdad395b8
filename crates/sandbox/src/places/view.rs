use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::resolve::resolve;

/// What holds at a path and below it, up to the next rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Writable,
    ReadOnly,
    Hidden,
    /// This folder of the environment's own stands in for it.
    Private(PathBuf),
}

/// Rules at resolved paths, each folder before what is in it. A path under none can only be read.
#[derive(Debug, Default)]
pub(crate) struct View(BTreeMap<PathBuf, Rule>);

impl View {
    pub(crate) fn rules(&self) -> impl Iterator<Item = (&Path, &Rule)> {
        self.0.iter().map(|(path, rule)| (path.as_path(), rule))
    }

    pub(crate) fn rule(&self, resolved: &Path) -> &Rule {
        self.nearest(resolved).map_or(&Rule::ReadOnly, |(_, rule)| rule)
    }

    /// Where the host finds what a command sees at this path. What only the machine's `/tmp` has is found there, as
    /// when the user names a screenshot.
    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        let Some((top, Rule::Private(folder))) = self.nearest(path) else { return path.to_owned() };
        let rest = path.strip_prefix(top).unwrap_or(path);
        let has = |folder: &Path| {
            rest.iter().next().is_some_and(|name| folder.join(name).symlink_metadata().is_ok())
        };
        if has(top) && !has(folder) { path.to_owned() } else { folder.join(rest) }
    }

    /// Whether this very path is hidden, or has another folder in its place.
    pub(crate) fn is_covered(&self, resolved: &Path) -> bool {
        matches!(self.0.get(resolved), Some(Rule::Hidden | Rule::Private(_)))
    }

    /// Whether a path of the host's is in a folder that stands in for another.
    pub(crate) fn is_private(&self, located: &Path) -> bool {
        self.0.values().any(|rule| matches!(rule, Rule::Private(folder) if located.starts_with(folder)))
    }

    /// Removes the empty files in private folders on which the machine's were mounted. They would hide those.
    pub(crate) fn remove_stubs(&self) {
        for (path, parent) in self.0.keys().filter_map(|path| Some((path, self.0.get(path.parent()?)?))) {
            if let (Rule::Private(folder), Some(name)) = (parent, path.file_name())
                && folder.join(name).symlink_metadata().is_ok_and(|stub| stub.is_file() && stub.len() == 0)
            {
                let _ = std::fs::remove_file(folder.join(name));
            }
        }
    }

    fn nearest(&self, path: &Path) -> Option<(&Path, &Rule)> {
        path.ancestors()
            .find_map(|above| self.0.get_key_value(above))
            .map(|(path, rule)| (path.as_path(), rule))
    }
}

/// All that is wanted of one path.
#[derive(Default)]
pub(super) struct Wish {
    pub(super) write: bool,
    /// Readable, though hidden or in a hidden or private folder.
    pub(super) reveal: bool,
    /// Readable, though in a private folder.
    pub(super) keep: bool,
    pub(super) private: Option<PathBuf>,
    protect: bool,
    hide: bool,
    /// It wins over `write`.
    own: bool,
}

#[derive(Default)]
pub(super) struct Wishes(BTreeMap<PathBuf, Wish>);

impl Wishes {
    pub(super) fn at(&mut self, resolved: impl Into<PathBuf>) -> &mut Wish {
        self.0.entry(resolved.into()).or_default()
    }

    /// Keeps paths from changing, and so too the links that lead to them.
    pub(super) fn guard(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, hide: bool, own: bool) {
        for path in paths {
            // Most of the others do not exist, which one call shows.
            let is_resolved = own || path.as_ref().symlink_metadata().is_ok();
            let places = if is_resolved { with_links(path.as_ref()) } else { vec![path.as_ref().to_owned()] };
            for (place, path) in places.into_iter().enumerate() {
                let wish = self.at(path);
                wish.protect = true;
                wish.hide |= hide && place == 0;
                wish.own |= own;
            }
        }
    }

    pub(super) fn settle(self) -> View {
        let mut view = View::default();
        for (path, wish) in self.0 {
            let around = view.rule(&path);
            let (is_open, is_private) = (*around == Rule::Writable, matches!(around, Rule::Private(_)));
            let is_covered = is_private || *around == Rule::Hidden;
            let rule = match wish {
                Wish { write: true, own: false, .. } if is_open => continue,
                Wish { write: true, own: false, .. } => Rule::Writable,
                Wish { hide: true, reveal: false, keep, .. } if keep || *around != Rule::Hidden => {
                    Rule::Hidden
                }
                Wish { private: Some(folder), .. } => Rule::Private(folder),
                Wish { reveal: true, .. } if is_covered => Rule::ReadOnly,
                Wish { keep: true, .. } if is_private => Rule::ReadOnly,
                Wish { protect: true, .. } if is_open => Rule::ReadOnly,
                _ => continue,
            };
            view.0.insert(path, rule);
        }
        view
    }
}

/// Where a path leads, and then the links on the way.
pub(super) fn with_links(path: &Path) -> Vec<PathBuf> {
    resolve(path).map_or_else(|_| vec![path.to_owned()], |it| [it.path].into_iter().chain(it.links).collect())
}
