//! Where and how freely a thread's tools act. A client may narrow the configuration, and never widen it.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{ApprovalPolicy, SandboxMode};

use super::message::RpcError;
use crate::config::workspace::Workspace;

/// What a client asks for.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Access {
    cwd: Option<PathBuf>,
    sandbox: Option<SandboxMode>,
    sandbox_policy: Option<SandboxPolicy>,
    approval_policy: Option<Approval>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SandboxPolicy {
    r#type: String,
    #[serde(default)]
    network_access: bool,
    #[serde(default)]
    writable_roots: Vec<PathBuf>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Approval {
    Never,
    #[serde(alias = "on-failure")]
    OnRequest,
    Untrusted,
}

impl Access {
    pub(super) const PARAMETERS: [&str; 4] = ["cwd", "sandbox", "sandboxPolicy", "approvalPolicy"];

    /// The thread's own environment, unless the server's is what was asked for.
    pub(super) fn grant(
        &self,
        server: &Workspace,
    ) -> Result<Option<(LocalEnvironment, Workspace)>, RpcError> {
        if self.difference(server).is_none() {
            return Ok(None);
        }
        let (mode, approval) =
            (self.sandbox.unwrap_or(server.mode), self.approval().unwrap_or(server.approval));
        let unbounded = server.mode == SandboxMode::DangerFullAccess;
        if !unbounded && mode != server.mode && mode != SandboxMode::ReadOnly {
            return Err(too_wide("sandbox", "sandbox_mode", &json!(mode), &json!(server.mode)));
        }
        let within = match server.approval {
            ApprovalPolicy::OnRequest => true,
            // Whoever is asked can approve a way out of the sandbox.
            ApprovalPolicy::Never if unbounded => true,
            configured => approval == configured,
        };
        if !within {
            return Err(too_wide(
                "approvalPolicy",
                "approval_policy",
                &json!(approval),
                &json!(server.approval),
            ));
        }
        let cwd = self.cwd.as_ref().unwrap_or(&server.cwd);
        let (environment, own) = server.recipe.make(cwd, mode, approval).map_err(|error| {
            RpcError::params(format!("cannot work in the `cwd` {}: {error}", cwd.display()))
        })?;
        if !unbounded && mode != SandboxMode::ReadOnly && !server.contains(&own.cwd) {
            return Err(RpcError::params(format!(
                "the `cwd` {} is outside the folders that the server may write in; ask for the `sandbox` \
                 \"read-only\", or start the server with `-C` and a folder that holds it",
                own.cwd.display()
            )));
        }
        if self.sandbox_policy.as_ref().is_some_and(|policy| !policy.describes(&own)) {
            return Err(RpcError::params("`sandboxPolicy` cannot choose a thread's sandbox; use `sandbox`"));
        }
        Ok(Some((environment, own)))
    }

    /// An open thread keeps its environment, so a client may only repeat it.
    pub(super) fn confirm(&self, thread: &Workspace) -> Result<(), RpcError> {
        self.difference(thread).map_or(Ok(()), |name| {
            Err(RpcError::params(format!(
                "`{name}` cannot change while the thread is open, and it has {}; give `cwd`, `sandbox` and \
                 `approvalPolicy` to `thread/start`, or to `thread/resume` after `thread/unsubscribe`",
                describe(thread)
            )))
        })
    }

    /// The first parameter that asks for something else than `workspace` has.
    fn difference(&self, workspace: &Workspace) -> Option<&'static str> {
        let same = [
            self.cwd.as_ref().is_none_or(|cwd| cwd.canonicalize().is_ok_and(|cwd| cwd == workspace.cwd)),
            self.sandbox.is_none_or(|mode| mode == workspace.mode),
            self.sandbox_policy.as_ref().is_none_or(|policy| policy.describes(workspace)),
            self.approval().is_none_or(|approval| approval == workspace.approval),
        ];
        Self::PARAMETERS.into_iter().zip(same).find_map(|(name, same)| (!same).then_some(name))
    }

    fn approval(&self) -> Option<ApprovalPolicy> {
        self.approval_policy.map(|approval| match approval {
            Approval::Never => ApprovalPolicy::Never,
            Approval::OnRequest => ApprovalPolicy::OnRequest,
            Approval::Untrusted => ApprovalPolicy::Untrusted,
        })
    }
}

impl SandboxPolicy {
    fn describes(&self, workspace: &Workspace) -> bool {
        let covered = |root: &PathBuf| root.canonicalize().is_ok_and(|root| workspace.contains(&root));
        self.r#type == policy_type(workspace.mode)
            && (workspace.mode == SandboxMode::DangerFullAccess
                || self.network_access == workspace.network() && self.writable_roots.iter().all(covered))
    }
}

/// The members of a result that say what the thread was given.
pub(super) fn describe(workspace: &Workspace) -> Value {
    let mut sandbox = json!({"type": policy_type(workspace.mode)});
    if workspace.mode != SandboxMode::DangerFullAccess {
        sandbox["networkAccess"] = workspace.network().into();
    }
    json!({"cwd": workspace.cwd.to_string_lossy(), "sandbox": sandbox, "approvalPolicy": workspace.approval})
}

fn policy_type(mode: SandboxMode) -> &'static str {
    match mode {
        SandboxMode::DangerFullAccess => "dangerFullAccess",
        SandboxMode::WorkspaceWrite => "workspaceWrite",
        _ => "readOnly",
    }
}

fn too_wide(name: &str, key: &str, asked: &Value, configured: &Value) -> RpcError {
    RpcError::params(format!(
        "the `{name}` {asked} allows more than the server's {configured}; leave it out, or start the server with \
         `-c {key}={}`",
        asked.as_str().unwrap_or_default()
    ))
}
