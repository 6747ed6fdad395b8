//! Paths as a confined command would see them, for what the host does in a model's name.

use std::io;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{EnvironmentError, FileChange};

use crate::places::{Profile, Rule, View};
use crate::resolve::{resolve, resolve_with};

/// `None` where there is no sandbox.
pub(crate) struct VisiblePaths(pub(crate) Option<(Profile, View)>);

impl VisiblePaths {
    /// Where the host finds the file that `path` leads to. It has no link on its way.
    pub(super) fn file(&self, path: &Path) -> Result<PathBuf, EnvironmentError> {
        let Some((_, view)) = &self.0 else { return Ok(resolve(path)?.path) };
        let seen = self.seen(path)?;
        // The host's `/proc` has its own variables.
        if *view.rule(&seen) == Rule::Hidden || seen.starts_with("/proc") {
            return Err(EnvironmentError::Refused(format!(
                "the sandbox hides {}, which may hold keys or private data. If the task needs it, tell the user why.",
                path.display()
            )));
        }
        Ok(view.locate(&seen))
    }

    /// Where a command finds that `path` leads.
    pub(super) fn seen(&self, path: &Path) -> io::Result<PathBuf> {
        let locate =
            |path: &Path| self.0.as_ref().map_or_else(|| path.to_owned(), |(_, view)| view.locate(path));
        Ok(resolve_with(path, &locate)?.path)
    }

    /// Whether a walk that has come to the folder above `seen` finds there what a command would.
    pub(super) fn shows(&self, seen: &Path) -> bool {
        self.0.as_ref().is_none_or(|(_, view)| !view.is_covered(seen) && seen != Path::new("/proc"))
    }

    /// Like [`Self::file`], but a link at the end stands for itself.
    pub(super) fn name(&self, path: &Path) -> Result<PathBuf, EnvironmentError> {
        let (Some((_, view)), Some(parent), Some(name)) = (&self.0, path.parent(), path.file_name()) else {
            return Ok(path.to_owned());
        };
        Ok(view.locate(&resolve_with(parent, &|path| view.locate(path))?.path.join(name)))
    }

    /// The change with the host's paths. They are its own, unless they pass through a private folder.
    pub(super) fn change(&self, change: &FileChange) -> Result<FileChange, EnvironmentError> {
        let mut change = change.clone();
        let (path, to, follows) = match &mut change {
            FileChange::Update { path, .. } => (path, None, true),
            FileChange::Create { path, .. } | FileChange::Delete { path, .. } => (path, None, false),
            FileChange::Restore { path, .. } | FileChange::Prune { path } => (path, None, false),
            FileChange::Move { path, to, .. } => (path, Some(to), false),
            _ => return Ok(change),
        };
        for path in [path].into_iter().chain(to) {
            let (seen, direct) = match follows {
                true => (self.file(path), Self(None).file(path).ok()),
                false => (self.name(path), crate::resolve::resolve_parent(path).ok()),
            };
            match seen {
                Ok(seen) if Some(&seen) != direct.as_ref() => *path = seen,
                Err(refusal @ EnvironmentError::Refused(_)) => return Err(refusal),
                // Planning names the file in such an error.
                _ => {}
            }
        }
        Ok(change)
    }
}
