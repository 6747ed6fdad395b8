//! Asks before a call of a tool that a policy guards. Only a clear yes lets it run.

use std::collections::HashSet;
use std::sync::Mutex;

use toolyard_extension_api::{Action, ApprovalRequest, Decision, PlannedTool, ToolInvocation, ToolName};

use super::{lock, report_fault};
use crate::contain::contain_async;

/// The tools that are allowed for the rest of a thread. Another tool that later takes such a name is not.
#[derive(Default)]
struct Allowed(Mutex<HashSet<(String, ToolName, ToolName)>>);

/// The error is what the model reads.
pub(super) async fn obtain(tool: &PlannedTool, call: &ToolInvocation) -> Result<(), String> {
    let Some(reason) = tool.approval_reason() else { return Ok(()) };
    let allowed = call.thread().data().get_or_default::<Allowed>();
    let key = (tool.source().to_owned(), tool.declared_name().clone(), tool.name().clone());
    if lock(&allowed.0).contains(&key) {
        return Ok(());
    }
    let mut request = ApprovalRequest::new(Action::ToolCall, reason);
    request.standing = Some(format!("every call of `{}`", tool.name()));
    let why = match contain_async(request.ask(call)).await {
        Ok(Some(Decision::Allow)) => return Ok(()),
        Ok(Some(Decision::AllowForThread)) => {
            lock(&allowed.0).insert(key);
            return Ok(());
        }
        Ok(Some(Decision::Deny(why))) if !why.trim().is_empty() => format!("it was not approved: {why}"),
        Ok(Some(_)) => "it was not approved.".into(),
        Ok(None) => "it needs approval, and there is nobody to ask. Do not call it again.".into(),
        Err(fault) => format!("it needs approval, and {}", report_fault(call, "the approver", &fault)),
    };
    Err(format!("Tool call not run: {why}"))
}
