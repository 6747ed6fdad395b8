//! Where and how freely a thread's tools act. A client may narrow the configuration, and never widen it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{ApprovalPolicy, Restrictions, SandboxMode, ThreadSummary};

use super::message::RpcError;
use crate::config::restrictions::Freedom;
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

/// What a thread gets.
pub(super) struct Granted {
    /// `None` if it is the server's.
    pub(super) environment: Option<LocalEnvironment>,
    pub(super) workspace: Workspace,
    /// What the client may not expect.
    pub(super) notes: Vec<String>,
}

impl Access {
    pub(super) const PARAMETERS: [&str; 4] = ["cwd", "sandbox", "sandboxPolicy", "approvalPolicy"];

    /// The thread's own environment, unless it gets the server's. `stored` is the thread that is resumed.
    pub(super) fn grant(
        &self,
        server: &Workspace,
        stored: Option<&ThreadSummary>,
    ) -> Result<Granted, RpcError> {
        let offered = self.offered(server.freedom)?;
        let freedom = offered.within(&self.unnamed(stored));
        if !allows_approval(server.freedom, freedom.approval) {
            return Err(RpcError::params(format!(
                "the thread has the `approvalPolicy` {}, which this server does not allow; send {} in its place",
                json!(freedom.approval),
                json!(server.freedom.approval)
            )));
        }
        let mut notes: Vec<_> = (freedom.kept_from(offered).into_iter())
            .map(|[own, _]| {
                format!(
                    "the thread keeps its stricter `{own}`; name another in `thread/resume` to change that"
                )
            })
            .collect();

        let may_work_in = |folder: &Path| {
            server.freedom.mode == SandboxMode::DangerFullAccess
                || freedom.mode == SandboxMode::ReadOnly
                || server.contains(folder)
        };
        let remembered = stored.and_then(|thread| thread.folder.as_deref()).map(Path::new);
        // A link in its place could lead anywhere.
        let is_usable =
            |folder: &&Path| folder.canonicalize().is_ok_and(|now| now == *folder) && may_work_in(folder);
        let cwd = self.cwd.as_deref().or(remembered.filter(is_usable)).unwrap_or(&server.cwd);
        if let Some(folder) = remembered.filter(|folder| self.cwd.is_none() && *folder != cwd) {
            notes.push(format!(
                "the thread's folder {} is gone, or outside those that the server may write in, so it works in {}",
                folder.display(),
                cwd.display()
            ));
        }
        if freedom == server.freedom && cwd == server.cwd && self.difference(server).is_none() {
            return Ok(Granted { environment: None, workspace: server.clone(), notes });
        }

        let (environment, workspace) = server.recipe.make(cwd, freedom).map_err(|error| {
            RpcError::params(format!("cannot work in the `cwd` {}: {error}", cwd.display()))
        })?;
        if !may_work_in(&workspace.cwd) {
            return Err(RpcError::params(format!(
                "the `cwd` {} is outside the folders that the server may write in; ask for the `sandbox` \
                 \"read-only\", or start the server with `-C` and a folder that holds it",
                workspace.cwd.display()
            )));
        }
        if self.sandbox_policy.as_ref().is_some_and(|policy| !policy.describes(&workspace)) {
            return Err(RpcError::params("`sandboxPolicy` cannot choose a thread's sandbox; use `sandbox`"));
        }
        Ok(Granted { environment: Some(environment), workspace, notes })
    }

    /// What a new thread would get.
    fn offered(&self, server: Freedom) -> Result<Freedom, RpcError> {
        let (mode, approval) =
            (self.sandbox.unwrap_or(server.mode), self.approval().unwrap_or(server.approval));
        if server.mode != SandboxMode::DangerFullAccess
            && mode != server.mode
            && mode != SandboxMode::ReadOnly
        {
            return Err(too_wide("sandbox", "sandbox_mode", &json!(mode), &json!(server.mode)));
        }
        if !allows_approval(server, approval) {
            return Err(too_wide(
                "approvalPolicy",
                "approval_policy",
                &json!(approval),
                &json!(server.approval),
            ));
        }
        Ok(Freedom { mode, approval, ..server })
    }

    /// The thread's restrictions, but for those that the request names.
    fn unnamed(&self, stored: Option<&ThreadSummary>) -> Restrictions {
        let mut stored = stored.map(|thread| thread.restrictions.clone()).unwrap_or_default();
        stored.sandbox_mode.take_if(|_| self.sandbox.is_some());
        stored.approval_policy.take_if(|_| self.approval_policy.is_some());
        stored.network.take_if(|_| self.sandbox_policy.as_ref().is_some_and(|policy| policy.network_access));
        stored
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
            self.sandbox.is_none_or(|mode| mode == workspace.freedom.mode),
            self.sandbox_policy.as_ref().is_none_or(|policy| policy.describes(workspace)),
            self.approval().is_none_or(|approval| approval == workspace.freedom.approval),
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
        self.r#type == policy_type(workspace.freedom.mode)
            && (workspace.freedom.mode == SandboxMode::DangerFullAccess
                || self.network_access == workspace.freedom.has_network()
                    && self.writable_roots.iter().all(covered))
    }
}

fn allows_approval(server: Freedom, approval: ApprovalPolicy) -> bool {
    match server.approval {
        ApprovalPolicy::OnRequest => true,
        // Whoever is asked can approve a way out of the sandbox.
        ApprovalPolicy::Never if server.mode == SandboxMode::DangerFullAccess => true,
        configured => approval == configured,
    }
}

/// The members of a result that say what the thread was given.
pub(super) fn describe(workspace: &Workspace) -> Value {
    let mut sandbox = json!({"type": policy_type(workspace.freedom.mode)});
    if workspace.freedom.mode != SandboxMode::DangerFullAccess {
        sandbox["networkAccess"] = workspace.freedom.has_network().into();
    }
    json!({"cwd": workspace.cwd.to_string_lossy(), "sandbox": sandbox, "approvalPolicy": workspace.freedom.approval})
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
