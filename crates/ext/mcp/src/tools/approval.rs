use toolyard_extension_api::{
    ApprovalPolicy, Assessment, Concern, FunctionCallError, Grant, Grants, SandboxMode, ToolInvocation, json,
};

use super::McpTool;
use super::rules::Rules;
use crate::{ApprovalMode, McpServer, claims};

/// When a tool's calls are put to the approver.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asking {
    Never,
    /// A hint that it only reads is only the server's word.
    IfUntrusted,
    /// The host has no sandbox, but a thread may.
    IfConfined,
    UntilApprovedForThread,
    EveryTime,
}

/// The kind of grant that names a tool which is approved for the thread.
const GRANT: &str = "mcp.tool";
const TENANTS_GRANT: &str = "mcp.tenant_tool";

impl Asking {
    pub(super) fn of(server: &McpServer, rules: &Rules, tool: &McpTool) -> Self {
        match server.tool_approval.get(tool.name()).unwrap_or(&server.approval) {
            ApprovalMode::Prompt => Self::EveryTime,
            ApprovalMode::Approve => Self::Never,
            ApprovalMode::Auto | ApprovalMode::Writes if tool.is_read_only() => Self::IfUntrusted,
            ApprovalMode::Auto if rules.sandbox_mode == SandboxMode::DangerFullAccess => Self::IfConfined,
            ApprovalMode::Auto | ApprovalMode::Writes => Self::UntilApprovedForThread,
        }
    }

    pub(super) fn assess(
        self,
        call: &ToolInvocation,
        policy: ApprovalPolicy,
    ) -> Result<Assessment, FunctionCallError> {
        // A thread may be stricter than the host.
        let is_stricter = call.step().settings().environments.iter().any(|environment| environment.untrusted);
        let own = call.thread().data();
        let policy =
            if is_stricter { ApprovalPolicy::Untrusted } else { own.get().map_or(policy, |own| *own) };
        let is_confined = own.get::<SandboxMode>().is_some_and(|mode| *mode != SandboxMode::DangerFullAccess);
        let is_exempt = self == Self::IfUntrusted || (self == Self::IfConfined && !is_confined);
        // An approval for the agent's server must not pass to a tenant's that takes its name later.
        let is_tenants =
            call.tool().namespace().is_some_and(|space| claims::is_tenants(call.thread(), space));
        let (kind, whose) =
            if is_tenants { (TENANTS_GRANT, ", and its server is the tenant's own") } else { (GRANT, "") };
        let tool = json!(call.tool());
        if self == Self::Never
            || (is_exempt && policy != ApprovalPolicy::Untrusted)
            || (self != Self::EveryTime && Grants::of_kind(call, kind).contains(&tool))
        {
            return Ok(Assessment::new());
        }
        let concern = |reason: &str| Concern::new(format!("{reason}{whose}"));
        let standing = |reason| {
            concern(reason).with_standing(format!("every call of `{}`", call.tool()), Grant::new(kind, tool))
        };
        Ok(Assessment::new().asks(match policy {
            ApprovalPolicy::Never => {
                return Err(FunctionCallError::respond(
                    "Tool call not run: it needs approval, and the approval policy is Never. Do not call it again.",
                ));
            }
            _ if self == Self::EveryTime => concern("this MCP tool is set to ask every time"),
            ApprovalPolicy::Untrusted => standing("the approval policy is `untrusted`"),
            _ => standing("this MCP tool does not say that it is read-only"),
        }))
    }
}
