use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use toolyard_extension_api::{
    Action, ApprovalPolicy, ApprovalRequest, Decision, FunctionCallError, SandboxMode, ToolInvocation,
    ToolName,
};

use super::{McpTool, Rules};
use crate::{ApprovalMode, McpServer};

/// When a tool's calls are put to the approver.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asking {
    Never,
    /// A hint that it only reads is only the server's word.
    IfUntrusted,
    UntilApprovedForThread,
    EveryTime,
}

/// The tools that have a standing approval in a thread.
#[derive(Default)]
struct Standing(Mutex<HashSet<ToolName>>);

impl Asking {
    pub(super) fn of(server: &McpServer, rules: &Rules, tool: &McpTool) -> Self {
        match server.tool_approval.get(tool.name()).unwrap_or(&server.approval) {
            ApprovalMode::Prompt => Self::EveryTime,
            ApprovalMode::Approve => Self::Never,
            ApprovalMode::Auto if rules.sandbox_mode == SandboxMode::DangerFullAccess => Self::IfUntrusted,
            ApprovalMode::Auto | ApprovalMode::Writes if tool.is_read_only() => Self::IfUntrusted,
            ApprovalMode::Auto | ApprovalMode::Writes => Self::UntilApprovedForThread,
        }
    }

    pub(super) async fn admit(
        self,
        call: &ToolInvocation,
        policy: ApprovalPolicy,
    ) -> Result<(), FunctionCallError> {
        // A thread may be stricter than the host.
        let is_stricter = call.step().settings().environments.iter().any(|environment| environment.untrusted);
        let policy = if is_stricter { ApprovalPolicy::Untrusted } else { policy };
        if self == Self::Never || (self == Self::IfUntrusted && policy != ApprovalPolicy::Untrusted) {
            return Ok(());
        }
        let (tool, standing) = (call.tool(), call.thread().data().get_or_default::<Standing>());
        let approved = || standing.0.lock().unwrap_or_else(PoisonError::into_inner);
        if approved().contains(tool) {
            return Ok(());
        }
        let refused = |why: &str| Err(FunctionCallError::respond(format!("Tool call not run: {why}")));
        if policy == ApprovalPolicy::Never {
            return refused("it needs approval, and the approval policy is Never. Do not call it again.");
        }
        let mut request = ApprovalRequest::new(Action::ToolCall, "this MCP tool is set to ask every time");
        if self != Self::EveryTime {
            request.reason = match policy {
                ApprovalPolicy::Untrusted => "the approval policy is `untrusted`",
                _ => "this MCP tool does not say that it is read-only",
            }
            .into();
            request.standing = Some(format!("every call of `{tool}`"));
        }
        match request.ask(call).await {
            Some(Decision::AllowForThread) if request.standing.is_some() => {
                _ = approved().insert(tool.clone())
            }
            Some(Decision::Allow | Decision::AllowForThread) => {}
            Some(Decision::Deny(why)) if !why.is_empty() => {
                return refused(&format!("it was not approved: {why}"));
            }
            Some(_) => return refused("it was not approved."),
            None => return refused("it needs approval, and there is nobody to ask. Do not call it again."),
        }
        Ok(())
    }
}
