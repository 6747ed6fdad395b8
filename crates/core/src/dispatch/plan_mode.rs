//! What a call may do in plan mode. No grant is offered, so a yes holds for one call.

use toolyard_extension_api::{Access, Action, Concern, Refusal, ToolInvocation, ToolOutput, Verdict};

use crate::contain::contain;
use crate::router::ToolRouter;

const INSTEAD: &str = "Put it in your plan. Only the user can end plan mode.";

pub(super) fn judge(
    router: &ToolRouter,
    call: &ToolInvocation,
    action: Action<'_>,
    environment_id: Option<&str>,
) -> Verdict {
    if !call.step().is_planning() {
        return Verdict::Allow;
    }
    let deny = |what: &str| Verdict::Deny(format!("nothing was done: in plan mode {what}. {INSTEAD}"));
    let environments = &call.step().settings().environments;
    match action {
        Action::ToolCall => {
            let tool = router.registry().get(call.planned_name());
            if tool.is_some_and(|tool| contain(|| tool.executor.is_allowed_in_plan_mode()) == Ok(true)) {
                return Verdict::Allow;
            }
            let never_asks = !environments.is_empty() && environments.iter().all(|info| info.never_asks);
            ask(
                format!("`{}` may change something, and the thread is in plan mode", call.planned_name()),
                never_asks,
            )
        }
        Action::Command(command) if command.access == Access::Default => {
            // With no environment, it goes to a process that already runs, which only its tool knows.
            let Some(id) = environment_id else { return Verdict::Allow };
            match environments.iter().find(|info| info.id == id) {
                Some(info) if info.enforces_plan_mode => Verdict::Allow,
                info => ask(
                    format!(
                        "the thread is in plan mode, and `{id}` cannot keep a command from changing things"
                    ),
                    info.is_some_and(|info| info.never_asks),
                ),
            }
        }
        Action::Command(_) => deny("a command gets no more access, and runs only in a read-only sandbox"),
        Action::FileChanges(_) => deny("no file may change"),
        Action::Permissions { .. } => deny("no access can be granted"),
        _ => deny("nothing may change"),
    }
}

fn ask(reason: String, never_asks: bool) -> Verdict {
    let refusal = format!("Tool call not run: {reason}. {INSTEAD}");
    if never_asks {
        return Verdict::Deny(refusal);
    }
    let wording =
        move |why: &Refusal| ToolOutput::text(format!("{refusal}\nAs for asking, {why}")).unsuccessful();
    Concern::new(reason).with_refusal(wording).into()
}
