//! Approvals. Each kind of action has its own method, and only a well-formed yes allows it.

use serde::Deserialize;
use serde_json::json;
use toolyard_extension_api::{
    Access, Action, ApprovalRequest, Approver, Decision, Environments, FileChange, Json, Permissions,
    ShellCommand, ToolInvocation, async_trait,
};

use toolyard_serve_threads::{Change, interrupt_turn};

use super::asker::{Asker, in_turn};
use super::permissions::{self, Grant};
use crate::items::{self, now_ms};
use crate::reviewer;

const UNKNOWN: &str = "this kind of request cannot be shown to the client";

#[derive(Deserialize)]
struct Decided {
    decision: Verdict,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Verdict {
    Accept,
    AcceptForSession,
    Decline,
    Cancel,
}

#[derive(Deserialize)]
struct Elicited {
    action: Verdict,
    #[serde(rename = "_meta", default)]
    meta: Json,
}

#[async_trait]
impl Approver for Asker {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        if let Some(refusal) = self.reviewer.refusal() {
            let what = format!("the call of `{}` is refused ({})", call.tool(), request.reason);
            let warning =
                json!({"message": call.thread().secrets().mask(&reviewer::advice(&refusal, &what))});
            self.client.notify("warning", in_turn(call, warning.into()));
            return Decision::Deny(format!(
                "Nobody can approve anything in this thread: {refusal}. Do without it, or tell the user what you need."
            ));
        }
        let decision = match request.action {
            Action::Command(command) => self.command(call, request, command).await,
            Action::FileChanges(changes) => self.file_changes(call, request, changes).await,
            Action::Permissions { permissions, justification } => {
                self.permissions(call, request, permissions, justification).await
            }
            Action::ToolCall => self.tool_call(call, request).await,
            _ => Err(UNKNOWN.into()),
        };
        decision.unwrap_or_else(Decision::Deny)
    }
}

impl Asker {
    async fn command(
        &self,
        call: &ToolInvocation,
        request: &ApprovalRequest<'_>,
        command: &ShellCommand,
    ) -> Result<Decision, String> {
        let additional = match &command.access {
            Access::Default | Access::Escalated => None,
            Access::Additional(more) => Some(permissions::profile(more)),
            _ => return Err(UNKNOWN.into()),
        };
        let for_session = request.standing.is_some().then_some("acceptForSession");
        let decisions = [Some("accept"), for_session, Some("decline"), Some("cancel")];
        let params = json!({
            "startedAtMs": now_ms(),
            "environmentId": request.environment_id,
            "reason": call.thread().secrets().mask(&command_reason(request, command)),
            "command": call.thread().secrets().mask(&command.script),
            "cwd": command.workdir.to_string_lossy(),
            "additionalPermissions": additional,
            "availableDecisions": decisions.into_iter().flatten().collect::<Vec<_>>(),
            "sessionGrant": request.standing,
        });
        let reply: Decided = self.ask_about(call, "item/commandExecution/requestApproval", params).await?;
        Ok(reply.decision.apply(call))
    }

    async fn file_changes(
        &self,
        call: &ToolInvocation,
        request: &ApprovalRequest<'_>,
        changes: &[FileChange],
    ) -> Result<Decision, String> {
        let params = json!({
            "startedAtMs": now_ms(),
            "environmentId": request.environment_id,
            "reason": request.reason,
            "grantRoot": null,
            "changes": items::changes(&Change::all_of(changes, &call.thread().secrets()).ok_or(UNKNOWN)?),
            "sessionGrant": request.standing,
        });
        let reply: Decided = self.ask_about(call, "item/fileChange/requestApproval", params).await?;
        Ok(reply.decision.apply(call))
    }

    async fn permissions(
        &self,
        call: &ToolInvocation,
        request: &ApprovalRequest<'_>,
        asked: &Permissions,
        justification: Option<&str>,
    ) -> Result<Decision, String> {
        let environment = Environments::for_call(call, request.environment_id.as_deref()).ok();
        let params = json!({
            "startedAtMs": now_ms(),
            "environmentId": request.environment_id,
            "cwd": environment.as_ref().map(|environment| environment.cwd().to_string_lossy()).unwrap_or_default(),
            "reason": justification,
            "permissions": permissions::profile(asked),
        });
        let grant: Grant = self.ask_about(call, "item/permissions/requestApproval", params).await?;
        Ok(grant.decide(asked))
    }

    /// Clients of this protocol expect a tool call's approval as a form with no fields.
    async fn tool_call(
        &self,
        call: &ToolInvocation,
        request: &ApprovalRequest<'_>,
    ) -> Result<Decision, String> {
        let (tool, secrets) = (call.tool(), call.thread().secrets());
        let input = &*secrets.mask(call.payload().text());
        let namespace = tool.namespace().unwrap_or_default();
        let mut meta = json!({"codex_approval_kind": "mcp_tool_call", "tool_name": tool.name()});
        if request.standing.is_some() {
            meta["persist"] = "session".into();
        }
        let params = json!({
            "serverName": namespace.strip_prefix("mcp__").unwrap_or(namespace),
            "mode": "form",
            "message": format!("Allow a call of `{tool}`? It needs approval because {}.", request.reason),
            "requestedSchema": {"type": "object", "properties": {}},
        });
        let input = Json::parse_within(input, usize::MAX).unwrap_or_else(|_| input.into());
        let params = Json::from(params).with("_meta", Json::from(meta).with("tool_params", input));
        let reply: Elicited = self.ask_about(call, "mcpServer/elicitation/request", params).await?;
        Ok(match reply.action {
            Verdict::Accept if reply.meta.at("persist") == "session" => Decision::AllowForThread,
            verdict => verdict.apply(call),
        })
    }
}

impl Verdict {
    fn apply(self, call: &ToolInvocation) -> Decision {
        match self {
            Self::Accept => Decision::Allow,
            Self::AcceptForSession => Decision::AllowForThread,
            Self::Decline => Decision::Deny(String::new()),
            Self::Cancel => {
                interrupt_turn(call);
                Decision::Deny("the user cancelled it".into())
            }
        }
    }
}

/// What the protocol has no field for goes here, where every client shows it. The model's words come last.
fn command_reason(request: &ApprovalRequest<'_>, command: &ShellCommand) -> String {
    let mut lines = vec![request.reason.clone()];
    if command.access == Access::Escalated {
        lines.push("It would run outside the sandbox.".into());
    }
    if let Some(shell) = &command.shell {
        lines.push(format!("Its shell would be the program {shell:?}."));
    }
    if command.tty {
        lines.push("It would get a terminal, at which the model can type more without asking.".into());
    }
    lines.extend(
        command
            .justification
            .iter()
            .map(|words| format!("The model says: {}", toolyard_text::revealed(words))),
    );
    lines.join("\n")
}
