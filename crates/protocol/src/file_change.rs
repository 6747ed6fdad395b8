use std::path::{Path, PathBuf};

/// One change to a file. `old` is what the change was worked out from: if the file differs by now, the commit fails.
///
/// An environment must not overlook any part of a change, so the variants never gain fields. Refuse a variant that you
/// do not know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileChange {
    /// Makes a file that does not exist, and any folders above it.
    Create {
        /// The file.
        path: PathBuf,
        /// Its content.
        new: Vec<u8>,
    },
    /// Replaces a file's content. Its mode stays, and a symbolic link is written through.
    Update {
        /// The file.
        path: PathBuf,
        /// Its present content.
        old: Vec<u8>,
        /// Its new content.
        new: Vec<u8>,
    },
    /// Moves a file, with its mode, to where there is none, and replaces its content.
    Move {
        /// The file.
        path: PathBuf,
        /// Its new place.
        to: PathBuf,
        /// Its present content.
        old: Vec<u8>,
        /// Its new content.
        new: Vec<u8>,
    },
    /// Removes a file. Of a symbolic link, it removes the link.
    Delete {
        /// The file.
        path: PathBuf,
        /// Its present content, if that has been read.
        old: Option<Vec<u8>>,
    },
    /// [`Self::Create`], with the mode that a file had before it was deleted.
    Restore {
        /// The file.
        path: PathBuf,
        /// Its content.
        new: Vec<u8>,
        /// Its permission bits, up to `0o777`.
        mode: u32,
    },
    /// Removes a folder after the other changes, if they took a file out from under it and left it empty.
    Prune {
        /// The folder.
        path: PathBuf,
    },
}

impl FileChange {
    /// The paths that it writes or removes.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let (path, to) = match self {
            Self::Create { path, .. } | Self::Update { path, .. } | Self::Delete { path, .. } => (path, None),
            Self::Restore { path, .. } | Self::Prune { path } => (path, None),
            Self::Move { path, to, .. } => (path, Some(to)),
        };
        std::iter::once(path).chain(to).map(PathBuf::as_path)
    }
}
