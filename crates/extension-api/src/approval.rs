use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use toolyard_protocol::Permissions;
use toolyard_tools::{Capability, ExtensionData, ToolInvocation};

use crate::{FileChange, ShellCommand};

/// Asks a person, or decides for one. Lend it as `dyn Approver`; without one, what needs approval is refused.
#[async_trait]
pub trait Approver: Send + Sync + 'static {
    /// Decides one request. Parallel calls may ask at once, and a cancel drops the future.
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision;
}

impl Capability for dyn Approver {}

/// Something that waits for approval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApprovalRequest<'a> {
    /// What would be done.
    pub action: Action<'a>,
    /// Why it needs approval, in Toolyard's words. The model's own reason is part of the action.
    pub reason: String,
    /// The environment in which it would be done.
    pub environment_id: Option<String>,
    /// What [`Decision::AllowForThread`] would cover, in words. `None` if it would count as [`Decision::Allow`].
    pub standing: Option<String>,
}

impl<'a> ApprovalRequest<'a> {
    /// A request that can only be allowed once.
    pub fn new(action: Action<'a>, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), environment_id: None, standing: None }
    }

    /// Asks the call's approver. The wait does not count towards the call's time-out.
    ///
    /// `None` if the host has lent no approver, or the call may not ask. A cancel counts as a denial.
    pub async fn ask(&self, call: &ToolInvocation) -> Option<Decision> {
        let approver = call.capability::<dyn Approver>().filter(|_| call.may_ask())?;
        let decision =
            call.untimed(call.cancellation().run_until_cancelled(approver.approve(call, self))).await;
        Some(decision.unwrap_or_else(|| Decision::Deny("the call was cancelled".into())))
    }
}

/// What a request would do. Refuse a kind that you do not know.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Action<'a> {
    /// Run a command.
    Command(&'a ShellCommand),
    /// Change files.
    FileChanges(&'a [FileChange]),
    /// Give later commands and patches more access: for the turn, or with [`Decision::AllowForThread`] for the thread.
    Permissions {
        /// The access.
        permissions: &'a Permissions,
        /// The model's reason.
        justification: Option<&'a str>,
    },
    /// Run the tool that is being called.
    ToolCall,
}

/// An approver's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// This once.
    Allow,
    /// This, and for the rest of the thread what the request's `standing` describes.
    AllowForThread,
    /// No. The model reads the text, if there is any.
    Deny(String),
}

/// The access that has been granted in a thread, beyond its sandbox.
#[derive(Debug, Default)]
pub struct Grants(Mutex<HashMap<String, Permissions>>);

impl Grants {
    /// What `call` may use in an environment: the grants of its turn and of its thread.
    pub fn for_call(call: &ToolInvocation, environment_id: &str) -> Permissions {
        let mut all = Permissions::default();
        for grants in
            [call.thread().data(), call.turn().data()].into_iter().filter_map(ExtensionData::get::<Self>)
        {
            grants.entries().get(environment_id).into_iter().for_each(|permissions| all.extend(permissions));
        }
        all
    }

    /// Records a grant in the data of a turn or of a thread, for as long as that lasts.
    pub fn add(scope: &ExtensionData, environment_id: &str, permissions: &Permissions) {
        scope
            .get_or_default::<Self>()
            .entries()
            .entry(environment_id.to_owned())
            .or_default()
            .extend(permissions);
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<String, Permissions>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
