//! What a client asks of a thread's folder, sandbox, approvals and model, in this protocol's words.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_agent::ThreadSummary;
use toolyard_extension_api::{ApprovalPolicy, Json, SandboxMode, preview};
use toolyard_serve_rpc::{RpcError, read};
use toolyard_serve_threads::{Granted, Place, Refusal, ThreadHost, Wish};

use crate::reviewer::USER;
use crate::standing::Standing;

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
    model_provider: Option<String>,
    effort: Option<String>,
    config: Option<Settings>,
}

/// Any other key may be meant as a restriction, and so cannot be ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    sandbox_mode: Option<SandboxMode>,
    approval_policy: Option<Approval>,
    model: Option<String>,
    model_provider: Option<String>,
    model_reasoning_effort: Option<String>,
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
    pub(crate) const PARAMETERS: [&str; 9] = [
        "cwd",
        "sandbox",
        "sandboxPolicy",
        "approvalPolicy",
        "approvalsReviewer",
        "model",
        "modelProvider",
        "effort",
        "config",
    ];

    /// `provider` is the server's. A prompt must not go to another than the client means.
    pub(crate) fn read(params: &Json, provider: &str) -> Result<Self, RpcError> {
        let mut own: Self = read(params)?;
        if let Some(config) = own.config.take() {
            (own.sandbox, own.approval_policy) =
                (own.sandbox.or(config.sandbox_mode), own.approval_policy.or(config.approval_policy));
            (own.model, own.effort) =
                (own.model.or(config.model), own.effort.or(config.model_reasoning_effort));
            own.model_provider = own.model_provider.or(config.model_provider);
        }
        match own.model_provider.as_deref() {
            Some(other) if other != provider => Err(RpcError::params(format!(
                "all threads use the provider `{provider}`; start the server with `-c model_provider={}`",
                preview(other)
            ))),
            _ => Ok(own),
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        Standing { model: self.model.clone(), effort: self.effort.clone(), ..Standing::default() }
    }

    /// `wish` has the model, and `stored` is the thread that is resumed.
    pub(crate) async fn grant(
        &self,
        host: &dyn ThreadHost,
        mut wish: Wish,
        stored: Option<&ThreadSummary>,
    ) -> Result<Granted, RpcError> {
        (wish.folder, wish.sandbox_mode, wish.approval_policy) =
            (self.cwd.clone(), self.mode(), self.approval());
        wish.wants_network = self.sandbox_policy.as_ref().is_some_and(|policy| policy.network_access);
        let granted = host.grant(&wish, stored).await.map_err(|refusal| self.refused(refusal))?;
        if self.sandbox_policy.as_ref().is_some_and(|policy| !policy.describes(&granted.place)) {
            return Err(RpcError::params(
                "`sandboxPolicy` cannot set the network or writable roots; use `sandbox`",
            ));
        }
        Ok(granted)
    }

    pub(crate) fn reviewer(&self) -> Option<&str> {
        self.approvals_reviewer.as_deref()
    }

    /// The first parameter that asks for something else than `place` has.
    pub(crate) fn difference(&self, place: &Place) -> Option<&'static str> {
        let same = [
            self.cwd.as_ref().is_none_or(|cwd| cwd.canonicalize().is_ok_and(|cwd| cwd == place.folder)),
            self.sandbox.is_none_or(|mode| mode == place.sandbox_mode),
            self.sandbox_policy.as_ref().is_none_or(|policy| policy.describes(place)),
            self.approval().is_none_or(|approval| approval == place.approval_policy),
        ];
        Self::PARAMETERS.into_iter().zip(same).find_map(|(name, same)| (!same).then_some(name))
    }

    /// A warning, if the thread does not get the model that is named.
    pub(crate) fn other_model(&self, used: &str) -> Option<String> {
        let named = self.model.as_ref().filter(|named| *named != used)?;
        Some(format!("the `model` `{}` is ignored: this thread uses `{used}`", preview(named)))
    }

    fn mode(&self) -> Option<SandboxMode> {
        let modes = [SandboxMode::ReadOnly, SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess];
        let named =
            |policy: &SandboxPolicy| modes.into_iter().find(|mode| policy_type(*mode) == policy.r#type);
        self.sandbox.or(self.sandbox_policy.as_ref().and_then(named))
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
            Refusal::Sandbox(own) => too_wide("sandbox", "sandbox_mode", &json!(self.mode()), &json!(own)),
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
