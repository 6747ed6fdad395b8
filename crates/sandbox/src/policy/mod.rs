//! What commands and file changes may do, and when a person is asked.

mod commands;
mod consent;
mod git;
mod prefixes;
mod programs;
mod syntax;
mod writes;

use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    ApprovalPolicy, ApprovalRequest, Decision, EnvironmentError, Grants, Permissions, SandboxMode,
    ToolInvocation,
};

use crate::places::{Places, Profile};
use crate::resolve::{Resolved, resolve};

pub(crate) use consent::Connections;
pub(crate) use git::GitAccess;
pub(crate) use writes::Write;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) environment_id: String,
    pub(crate) mode: SandboxMode,
    pub(crate) approval: ApprovalPolicy,
    pub(crate) places: Places,
    /// Canonical. The workspace is first, unless it holds the user's settings.
    pub(crate) writable_roots: Vec<PathBuf>,
    pub(crate) network: bool,
    pub(crate) accepts_partial: bool,
    pub(crate) approved_prefixes: Vec<Vec<String>>,
    pub(crate) unconfined_prefixes: Vec<Vec<String>>,
}

impl Policy {
    /// What `call` may do unasked: the sandbox's own allowance and the grants. `None` means anything.
    pub(crate) fn profile(&self, call: &ToolInvocation) -> Option<Profile> {
        self.profile_with(&Grants::for_call(call, &self.environment_id))
    }

    pub(crate) fn profile_with(&self, granted: &Permissions) -> Option<Profile> {
        let roots = match self.mode {
            SandboxMode::DangerFullAccess => return None,
            SandboxMode::WorkspaceWrite => self.writable_roots.as_slice(),
            _ => &[],
        };
        let resolved =
            |paths: &[PathBuf]| paths.iter().filter_map(|path| resolve(path).ok()).collect::<Vec<_>>();
        let mut writable = resolved(&granted.write);
        writable.retain(|place| !self.places.is_own(&place.path));
        writable.splice(..0, resolved(roots));
        // A command could have planted a link in a writable folder, so such a link extends nothing.
        let planted = |link: &PathBuf| {
            link.parent().is_some_and(|folder| writable.iter().any(|place| folder.starts_with(&place.path)))
        };
        let sound = |places: &[Resolved]| {
            places
                .iter()
                .filter(|place| !place.links.iter().any(planted))
                .map(|place| place.path.clone())
                .collect()
        };
        Some(Profile {
            writable: sound(&writable),
            readable: sound(&resolved(&granted.read)),
            network: self.network || granted.network,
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
pub(crate) fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    paths.into_iter().map(|path| path.as_ref().display().to_string()).collect::<Vec<_>>().join(", ")
}

fn own_file(path: &Path) -> String {
    format!(
        "{} decides what this program may do, so only the user can change it. Show them the change.",
        path.display()
    )
}
