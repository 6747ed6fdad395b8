//! What a client asks of a thread's folder, sandbox, approvals and model, in this protocol's words.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_agent::ThreadSummary;
use toolyard_extension_api::{ApprovalPolicy, SandboxMode, preview};
use toolyard_serve_rpc::RpcError;
use toolyard_serve_threads::{Granted, Place, Refusal, ThreadHost, Wish};

use crate::reviewer::USER;
use crate::server::Served;

/// What a client asks for.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Access {
    cwd: Option<PathBuf>,
    sandbox: Option<SandboxMode>,
    sandbox_policy: Option<SandboxPolicy>,
    approval_policy: Option<Approval>,
    approvals_reviewer: Option<String>,
    model: Option<String>,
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
    pub(crate) const PARAMETERS: [&str; 6] =
        ["cwd", "sandbox", "sandboxPolicy", "approvalPolicy", "approvalsReviewer", "model"];

    /// `stored` is the thread that is resumed.
    pub(crate) async fn grant(
        &self,
        host: &dyn ThreadHost,
        stored: Option<&ThreadSummary>,
    ) -> Result<Granted, RpcError> {
        let mut wish = Wish::default();
        (wish.folder, wish.model) = (self.cwd.clone(), self.model.clone());
        (wish.sandbox_mode, wish.approval_policy) = (self.sandbox, self.approval());
        wish.wants_network = self.sandbox_policy.as_ref().is_some_and(|policy| policy.network_access);
        let granted = host.grant(&wish, stored).await.map_err(|refusal| self.refused(refusal))?;
        if self.sandbox_policy.as_ref().is_some_and(|policy| !policy.describes(&granted.place)) {
            return Err(RpcError::params("`sandboxPolicy` cannot choose a thread's sandbox; use `sandbox`"));
        }
        Ok(granted)
    }

    pub(crate) fn reviewer(&self) -> Option<&str> {
        self.approvals_reviewer.as_deref()
    }

    /// An open thread keeps its environment, so a client may only repeat it. It may name another reviewer.
    ///
    /// Gives the warning of [`Self::other_model`].
    pub(crate) fn confirm(&self, served: &Served) -> Result<Option<String>, RpcError> {
        let (place, thread) = (served.session.place(), served.session.thread());
        let same = [
            self.cwd.as_ref().is_none_or(|cwd| cwd.canonicalize().is_ok_and(|cwd| cwd == place.folder)),
            self.sandbox.is_none_or(|mode| mode == place.sandbox_mode),
            self.sandbox_policy.as_ref().is_none_or(|policy| policy.describes(place)),
            self.approval().is_none_or(|approval| approval == place.approval_policy),
        ];
        if let Some((name, _)) = Self::PARAMETERS.into_iter().zip(same).find(|(_, same)| !same) {
            return Err(RpcError::params(format!(
                "`{name}` cannot change while the thread is open, and it has {}; give `cwd`, `sandbox` and \
                 `approvalPolicy` to `thread/start`, or to `thread/resume` after `thread/unsubscribe`",
                describe(place)
            )));
        }
        if let Some(reviewer) = self.reviewer() {
            let mut restrictions = thread.summary().restrictions;
            restrictions.reviewer = Some(reviewer.to_owned());
            thread.set_restrictions(restrictions);
            served.reviewer.set(reviewer);
        }
        Ok(self.other_model(place))
    }

    /// A warning, if the thread does not get the model that is named.
    pub(crate) fn other_model(&self, place: &Place) -> Option<String> {
        let named = self.model.as_ref().filter(|named| **named != place.model)?;
        Some(format!("the `model` `{}` is ignored: this thread uses `{}`", preview(named), place.model))
    }

    fn approval(&self) -> Option<ApprovalPolicy> {
        match self.approval_policy? {
            Approval::Never => Some(ApprovalPolicy::Never),
            // Nobody would be asked, so a server with a stricter policy has no reason to refuse it.
            Approval::OnRequest if self.reviewer().is_some_and(|reviewer| reviewer != USER) => None,
            Approval::OnRequest => Some(ApprovalPolicy::OnRequest),
            Approval::Untrusted => Some(ApprovalPolicy::Untrusted),
        }
    }

    fn refused(&self, refusal: Refusal) -> RpcError {
        match refusal {
            Refusal::Sandbox(own) => too_wide("sandbox", "sandbox_mode", &json!(self.sandbox), &json!(own)),
            Refusal::Approval(own) => {
                too_wide("approvalPolicy", "approval_policy", &json!(self.approval()), &json!(own))
            }
            Refusal::StoredApproval { stored, allowed } => RpcError::params(format!(
                "the thread has the `approvalPolicy` {}, which this server does not allow; send {} in its place",
                json!(stored),
                json!(allowed)
            )),
            Refusal::Outside(_) => RpcError::params(format!(
                "the `cwd` {refusal}; ask for the `sandbox` \"read-only\", or start the server with `-C` and a folder \
                 that holds it"
            )),
            Refusal::Folder(folder, cause) => {
                RpcError::params(format!("cannot work in the `cwd` {}: {cause}", folder.display()))
            }
            _ => RpcError::invalid(refusal),
        }
    }
}

impl SandboxPolicy {
    fn describes(&self, place: &Place) -> bool {
        let covered = |root: &PathBuf| root.canonicalize().is_ok_and(|root| place.contains(&root));
        self.r#type == policy_type(place.sandbox_mode)
            && (place.sandbox_mode == SandboxMode::DangerFullAccess
                || self.network_access == place.network && self.writable_roots.iter().all(covered))
    }
}

/// The members of a result that say what the thread was given.
pub(crate) fn describe(place: &Place) -> Value {
    let mut sandbox = json!({"type": policy_type(place.sandbox_mode)});
    if place.sandbox_mode != SandboxMode::DangerFullAccess {
        sandbox["networkAccess"] = place.network.into();
    }
    json!({"cwd": place.folder.to_string_lossy(), "sandbox": sandbox, "approvalPolicy": place.approval_policy})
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
