//! What commands and file changes may do, and when a person is asked.

mod commands;
mod prefixes;
mod programs;
mod syntax;
mod writes;

use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    ApprovalPolicy, ApprovalRequest, Decision, EnvironmentError, Grants, Permissions, SandboxMode,
    ToolInvocation,
};

use crate::files::resolve;

pub(crate) use writes::Write;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) environment_id: String,
    pub(crate) mode: SandboxMode,
    pub(crate) approval: ApprovalPolicy,
    /// Canonical, the workspace first.
    pub(crate) writable_roots: Vec<PathBuf>,
    pub(crate) network: bool,
    pub(crate) approved_prefixes: Vec<Vec<String>>,
    pub(crate) unconfined_prefixes: Vec<Vec<String>>,
}

/// What a confined command may do. Reading is always allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Profile {
    /// Free of symbolic links. A granted path may be a file, or may not exist.
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) network: bool,
}

impl Profile {
    fn may_write(&self, resolved: &Path) -> bool {
        self.writable.iter().any(|root| resolved.starts_with(root))
    }

    fn covers(&self, other: &Self) -> bool {
        (self.network || !other.network) && other.writable.iter().all(|path| self.may_write(path))
    }
}

impl Policy {
    /// What `call` may do unasked: the sandbox's own allowance and the grants. `None` means anything.
    fn profile(&self, call: &ToolInvocation) -> Option<Profile> {
        let roots = match self.mode {
            SandboxMode::DangerFullAccess => return None,
            SandboxMode::WorkspaceWrite => self.writable_roots.as_slice(),
            _ => &[],
        };
        let Permissions { network, write, .. } = Grants::for_call(call, &self.environment_id);
        let places: Vec<_> = roots.iter().chain(&write).filter_map(|path| resolve(path).ok()).collect();
        // A command could have planted a link in a writable folder, so such a link extends nothing.
        let planted = |link: &PathBuf| {
            link.parent().is_some_and(|folder| places.iter().any(|place| folder.starts_with(&place.path)))
        };
        let writable = places.iter().filter(|place| !place.links.iter().any(planted));
        Some(Profile {
            writable: writable.map(|place| place.path.clone()).collect(),
            network: self.network || network,
        })
    }

    /// Asks the approver, and gives its consent. A refusal starts with `rejected` and may end with `instead`.
    async fn ask(
        &self,
        call: &ToolInvocation,
        mut request: ApprovalRequest<'_>,
        rejected: &str,
        instead: &str,
    ) -> Result<Decision, EnvironmentError> {
        request.environment_id = Some(self.environment_id.clone());
        let reason = &request.reason;
        let why = match request.ask(call).await {
            Some(decision @ (Decision::Allow | Decision::AllowForThread)) => return Ok(decision),
            None => format!("{reason}; that needs approval, and this host has no approver to ask. {instead}"),
            Some(denial) => {
                let said = match &denial {
                    Decision::Deny(text) if !text.trim().is_empty() => format!(" ({})", text.trim()),
                    _ => String::new(),
                };
                format!(
                    "approval was denied{said}. Do not try the same by other means; do without it, or ask the user."
                )
            }
        };
        Err(EnvironmentError::Refused(format!("{rejected}: {why}")))
    }
}

/// Paths for a sentence.
fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    paths.into_iter().map(|path| path.as_ref().display().to_string()).collect::<Vec<_>>().join(", ")
}
