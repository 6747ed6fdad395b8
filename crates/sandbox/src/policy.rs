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
    Action, ApprovalPolicy, Concern, EnvironmentError, Grants, Permissions, Refusal, SandboxMode,
    ToolInvocation, ToolOutput, Verdict,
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
    /// Whether the usual shell has the syntax in which scripts are judged.
    pub(crate) reads_posix: bool,
    pub(crate) approved_prefixes: Vec<Vec<String>>,
    pub(crate) unconfined_prefixes: Vec<Vec<String>>,
}

impl Policy {
    /// What `call` may do unasked: the sandbox's own allowance and the grants. `None` means anything.
    pub(crate) fn profile(&self, call: &ToolInvocation) -> Option<Profile> {
        let usual = self.profile_with(&Grants::for_call(call, &self.environment_id));
        if !call.step().is_planning() {
            return usual;
        }
        // The network is a way to change things too.
        Some(Profile {
            readable: usual.map(|usual| usual.readable).unwrap_or_default(),
            ..Profile::default()
        })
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

    /// Gets a yes for each concern, unless the call had it before it started.
    pub(crate) async fn enforce(
        &self,
        call: &ToolInvocation,
        action: Action<'_>,
        concerns: impl IntoIterator<Item = Concern>,
    ) -> Result<(), EnvironmentError> {
        let verdict = Verdict::Ask(concerns.into_iter().collect());
        call.enforce(action, Some(&self.environment_id), verdict).await.map_err(EnvironmentError::Refused)
    }
}

/// A reason to ask. Its refusal starts with `rejected` and may end with `instead`.
fn concern(reason: String, rejected: &str, instead: &str) -> Concern {
    let (rejected, instead) = (rejected.to_owned(), instead.to_owned());
    Concern::new(&reason).with_refusal(move |refusal| {
        let why = match refusal {
            Refusal::Nobody => format!("{reason}; that needs approval, and this host has no approver to ask. {instead}"),
            Refusal::Denied(text) => {
                let said = if text.trim().is_empty() { String::new() } else { format!(" ({})", text.trim()) };
                format!("approval was denied{said}. Do not try the same by other means; do without it, or ask the user.")
            }
            other => other.to_string(),
        };
        ToolOutput::text(format!("{rejected}: {why}")).unsuccessful()
    })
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
