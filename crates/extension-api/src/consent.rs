//! One question for each thread, about something that a tool does from the host's own process.

use toolyard_protocol::{Action, EnvironmentInfo, Grant, GrantScope};
use toolyard_tools::{Concern, ToolInvocation, ToolOutput, Verdict};

use crate::grants::Grants;

const KIND: &str = "consent";

/// In a thread's data, this says that the user writes its calls, so that each is its own [consent].
///
/// Insert it after the thread has started. What a thread starts with, its children inherit.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallsAreTheUsers;

/// The concern to raise, unless this `reason` has had a yes in the thread. Say in it how far a yes reaches.
///
/// There is none where every environment is unconfined, and the answer is no where none may ask. The error tells the
/// model why, and follows a colon.
pub fn consent(call: &ToolInvocation, reason: &str) -> Result<Option<Concern>, String> {
    let environments = &call.step().settings().environments;
    let all =
        |holds: fn(&EnvironmentInfo) -> bool| !environments.is_empty() && environments.iter().all(holds);
    if all(|environment| environment.unconfined)
        || call.thread().data().get::<CallsAreTheUsers>().is_some()
        || Grants::of_kind(call, KIND).iter().any(|granted| granted == reason)
    {
        return Ok(None);
    }
    if all(|environment| environment.never_asks) {
        return Err("it needs approval, and the approval policy is Never. Do not try it again.".into());
    }
    let concern = Concern::new(reason).with_standing("", Grant::new(KIND, reason));
    Ok(Some(concern.granted_by_any_yes(GrantScope::Thread)))
}

/// Gets [`consent`] from inside a handler, for what it could not foresee. The error follows a colon.
pub async fn ask_once(call: &ToolInvocation, reason: &str) -> Result<(), String> {
    let Some(concern) = consent(call, reason)? else { return Ok(()) };
    let concern = concern.with_refusal(|refusal| ToolOutput::text(refusal.to_string()));
    call.enforce(Action::ToolCall, None, Verdict::from(concern)).await
}
