use async_trait::async_trait;
use toolyard_protocol::{Action, Decision};
use toolyard_tools::{Capability, ToolInvocation, Verdict};

/// Asks a person, or decides for one. Lend it as `dyn Approver`; without one, what needs approval is refused.
///
/// Parallel calls may ask at once. The wait counts towards no time-out, and a cancel drops it.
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
    /// Whether the call's handler has yet to start. If not, the call may have done part of its work.
    pub is_before_start: bool,
}

impl<'a> ApprovalRequest<'a> {
    /// A request that can only be allowed once.
    pub fn new(action: Action<'a>, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), environment_id: None, standing: None, is_before_start: false }
    }
}

/// Judges what calls would do, whichever tool makes them. Of all verdicts on a call, the strictest wins.
///
/// If one panics, the call is refused.
///
/// ```
/// use toolyard_extension_api::{Action, ActionPolicy, ToolInvocation, Verdict};
///
/// struct AskBeforePush;
///
/// impl ActionPolicy for AskBeforePush {
///     fn judge(&self, _call: &ToolInvocation, action: Action<'_>) -> Verdict {
///         match action {
///             Action::Command(command) if command.script.contains("git push") => Verdict::ask("it publishes"),
///             _ => Verdict::Allow,
///         }
///     }
/// }
/// ```
pub trait ActionPolicy: Send + Sync + 'static {
    /// Sees [`Action::ToolCall`] for every call, and then each action of it. It may see one more than once.
    fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict;
}
