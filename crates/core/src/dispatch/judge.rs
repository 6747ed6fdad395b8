//! Gathers every policy's verdict on what a call would do. It asks nobody.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_extension_api::{
    Action, CallOutcome, Concern, Environment, Environments, FileChange, Grant, Grants, GuardedEffect,
    Subject, ToolInvocation, Verdict, json,
};
use toolyard_thread::digest;

use super::ending::Ending;
use super::plan_mode;
use crate::contain::{contain, contain_async, report_fault};
use crate::router::ToolRouter;

/// An action, and the environment that it is in.
#[derive(Clone, Copy)]
pub(super) struct Deed<'a> {
    pub(super) action: Action<'a>,
    pub(super) environment_id: Option<&'a str>,
}

/// A reason to ask about one deed.
pub(super) struct Finding {
    pub(super) concern: Concern,
    /// How the call ends without a yes: blocked by the host, or failed by its own tool or environment.
    pub(super) outcome: CallOutcome,
}

impl Finding {
    pub(super) fn is_granted(&self, call: &ToolInvocation) -> bool {
        let grant = self.concern.standing().map(|standing| &standing.grant);
        grant.is_some_and(|grant| Grants::of_kind(call, &grant.kind).contains(&grant.value))
    }
}

/// What `verdict` leaves to ask. The error is a denial.
pub(super) fn findings(
    call: &ToolInvocation,
    verdict: Verdict,
    outcome: CallOutcome,
) -> Result<Vec<Finding>, Ending> {
    match verdict {
        Verdict::Allow => Ok(Vec::new()),
        Verdict::Ask(concerns) => {
            let findings = concerns.into_iter().map(|concern| Finding { concern, outcome });
            Ok(findings.filter(|finding| !finding.is_granted(call)).collect())
        }
        Verdict::Deny(text) if !text.trim().is_empty() => Err(Ending::error(outcome, text)),
        _ => Err(Ending::error(outcome, "Tool call not run: a policy forbids it.")),
    }
}

/// What the plan's rules, the host's policies and the environment leave to ask about a deed. Any denial wins.
pub(super) async fn judge(
    router: &ToolRouter,
    call: &ToolInvocation,
    deed: Deed<'_>,
) -> Result<Vec<Finding>, Ending> {
    let broken =
        |who, fault: String| Verdict::Deny(format!("Tool call not run: {}", report_fault(call, who, &fault)));
    let mut all = findings(call, by_rules(router, call, deed.action), CallOutcome::Blocked)?;
    all.extend(findings(
        call,
        plan_mode::judge(router, call, deed.action, deed.environment_id),
        CallOutcome::Blocked,
    )?);
    for policy in &router.installed().action_policies {
        let verdict =
            contain(|| policy.judge(call, deed.action)).unwrap_or_else(|fault| broken("a policy", fault));
        all.extend(findings(call, verdict, CallOutcome::Blocked)?);
    }
    if let Some(environment) = deed.environment(call) {
        let verdict = contain_async(environment.judge(call, deed.action)).await;
        all.extend(findings(
            call,
            verdict.unwrap_or_else(|fault| broken("the environment", fault)),
            CallOutcome::Failed,
        )?);
    }
    Ok(all)
}

/// A rule about a tool that stands for an effect holds for that effect, so one yes for the thread covers both.
fn by_rules(router: &ToolRouter, call: &ToolInvocation, action: Action<'_>) -> Verdict {
    let (effects, tool) = (router.plan().effects(), router.calling(call));
    let is_own =
        |effect: &&GuardedEffect| tool.is_some_and(|tool| effect.tools().contains(tool.declared_name()));
    let about = |effect: &GuardedEffect, reason: &str| {
        let noun = effect.kind().noun();
        Concern::new(reason).with_standing(format!("every {noun}"), Grant::new("effect", noun)).into()
    };
    if action == Action::ToolCall {
        let Some((tool, reason)) = tool.and_then(|tool| Some((tool, tool.approval_reason()?))) else {
            return Verdict::Allow;
        };
        // Another tool that later takes this name has no part in the grant.
        let grant = Grant::new("tool", json!([tool.source(), tool.declared_name(), tool.name()]));
        let alone =
            || Concern::new(reason).with_standing(format!("every call of `{}`", tool.name()), grant).into();
        return effects.iter().find(is_own).map_or_else(alone, |effect| about(effect, reason));
    }
    let Some(effect) = effects.iter().find(|effect| Some(effect.kind()) == action.kind()) else {
        return Verdict::Allow;
    };
    match (effect.removed_with(), effect.approval_reason()) {
        (Some(removed), _) => Verdict::Deny(format!(
            "the host has removed `{removed}`, and with it every other way to a {}. Tell the user what you need.",
            effect.kind().noun()
        )),
        (None, Some(reason)) if !is_own(&effect) => about(effect, reason),
        (None, _) => Verdict::Allow,
    }
}

impl Deed<'_> {
    pub(super) const CALL: Self = Self { action: Action::ToolCall, environment_id: None };

    pub(super) fn is_the_call(self) -> bool {
        self.action == Action::ToolCall
    }

    fn environment(self, call: &ToolInvocation) -> Option<Arc<dyn Environment>> {
        call.capability::<Environments>()?.get(self.environment_id?)
    }

    /// As a question keeps it, with each path where it leads. The call itself has none.
    pub(super) fn subject(self, call: &ToolInvocation) -> Option<Subject> {
        let (secrets, environment_id) = (call.thread().secrets(), self.environment_id.map(str::to_owned));
        let environment = self.environment(call);
        let text = |path: &Path| {
            let resolved = environment.as_ref().map_or_else(|| path.to_owned(), |there| there.resolve(path));
            secrets.mask(&resolved.to_string_lossy()).into_owned()
        };
        let texts = |paths: &[PathBuf]| paths.iter().map(|path| text(path)).collect();
        Some(match self.action {
            Action::Command(command) => {
                let script = secrets.mask(&command.script).into_owned();
                Subject::Command { environment_id, script, workdir: text(&command.workdir) }
            }
            Action::FileChanges(changes) => Subject::FileChanges {
                environment_id,
                paths: changes.iter().flat_map(FileChange::paths).map(text).collect(),
                digest: digest(changes.iter().flat_map(contents)),
            },
            Action::Permissions { permissions, .. } => Subject::Permissions {
                environment_id,
                network: permissions.network,
                read: texts(&permissions.read),
                write: texts(&permissions.write),
            },
            _ => return None,
        })
    }
}

fn contents(change: &FileChange) -> [&[u8]; 3] {
    match change {
        FileChange::Create { new, .. } | FileChange::Restore { new, .. } => [b"create", b"", new],
        FileChange::Update { old, new, .. } => [b"update", old, new],
        FileChange::Move { old, new, .. } => [b"move", old, new],
        FileChange::Delete { old, .. } => [b"delete", old.as_deref().unwrap_or_default(), b""],
        _ => [b"", b"", b""],
    }
}
