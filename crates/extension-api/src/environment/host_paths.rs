//! What the host keeps on this machine, and a model must not reach through an environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_tools::Capability;

use crate::Extensions;

/// A file or folder of the host's, which commands and file tools cannot change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostPath {
    /// Where it is. A relative path starts from the process's working folder.
    pub path: PathBuf,
    /// Whether they cannot read it either.
    pub is_hidden: bool,
    /// Whether it is a folder that has to exist before a command starts.
    pub is_reserved: bool,
}

impl HostPath {
    /// One that can be read.
    pub fn protected(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), is_hidden: false, is_reserved: false }
    }

    /// One that cannot be read.
    pub fn hidden(path: impl Into<PathBuf>) -> Self {
        Self { is_hidden: true, ..Self::protected(path) }
    }

    /// Marks a folder that may not exist yet, and whose contents the host trusts or hides.
    #[must_use]
    pub fn reserved(self) -> Self {
        Self { is_reserved: true, ..self }
    }
}

type Source = dyn Fn(&Path) -> Vec<HostPath> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct HostPaths(Vec<Arc<Source>>);

impl HostPaths {
    pub(super) fn beside(&self, workspace: &Path) -> Vec<HostPath> {
        let absolute = |own: HostPath| Some(HostPath { path: std::path::absolute(&own.path).ok()?, ..own });
        self.0.iter().flat_map(|source| source(workspace)).filter_map(absolute).collect()
    }
}

impl Capability for HostPaths {}

impl Extensions {
    /// Keeps the extension's own files from the model, in every environment on this machine.
    ///
    /// `paths` gets an environment's folder, before the first step that has that environment.
    pub fn host_paths(
        &mut self,
        paths: impl Fn(&Path) -> Vec<HostPath> + Send + Sync + 'static,
    ) -> &mut Self {
        let mut all = self.lent::<HostPaths>().map(Arc::unwrap_or_clone).unwrap_or_default();
        all.0.push(Arc::new(paths));
        self.capability(Arc::new(all))
    }
}
