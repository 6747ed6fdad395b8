use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Access beyond what a sandbox allows by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Permissions {
    /// Whether the network may be used.
    pub network: bool,
    /// Absolute paths that may be read, with all below them.
    pub read: Vec<PathBuf>,
    /// Absolute paths that may be written, with all below them.
    pub write: Vec<PathBuf>,
}

impl Permissions {
    /// Whether it allows nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds what `other` allows.
    pub fn extend(&mut self, other: &Self) {
        self.network |= other.network;
        for (ours, theirs) in [(&mut self.read, &other.read), (&mut self.write, &other.write)] {
            ours.extend_from_slice(theirs);
            ours.sort();
            ours.dedup();
        }
    }
}

/// When a person is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ApprovalPolicy {
    /// Never. What would need approval is refused.
    Never,
    /// When the model asks for more than the sandbox allows, or the sandbox cannot be enforced.
    #[default]
    OnRequest,
    /// Before every change to a file, and every command that is not known to be harmless.
    Untrusted,
}

impl ApprovalPolicy {
    /// The stricter of the two. `Never` refuses what `Untrusted` would ask about, but only `Untrusted` lets nothing
    /// change unasked.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |policy| match policy {
            Self::OnRequest => 0,
            Self::Never => 1,
            Self::Untrusted => 2,
        })
    }
}

/// What commands and patches may do without approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SandboxMode {
    /// Read files.
    ReadOnly,
    /// Read files, and write in the workspace.
    #[default]
    WorkspaceWrite,
    /// Anything that the host's user may.
    DangerFullAccess,
}

impl SandboxMode {
    /// The one that allows less.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |mode| match mode {
            Self::DangerFullAccess => 0,
            Self::WorkspaceWrite => 1,
            Self::ReadOnly => 2,
        })
    }
}
