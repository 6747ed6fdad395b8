//! One question for each thread, about something that a tool does from the host's own process.

use std::collections::HashMap;

use futures::lock::Mutex;
use toolyard_protocol::EnvironmentInfo;
use toolyard_tools::ToolInvocation;

use crate::{Action, ApprovalRequest, Decision};

/// In a thread's data, this says that the user writes its calls, so that each is its own [consent](ask_once).
///
/// Insert it after the thread has started. What a thread starts with, its children inherit.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallsAreTheUsers;

/// By reason. Locked during a question, so that parallel calls share it.
#[derive(Default)]
struct Answers(Mutex<HashMap<String, Answer>>);

enum Answer {
    Yes,
    /// It holds for that turn and call only: the user may change their mind.
    No {
        call: (String, String),
        why: String,
    },
}

/// Asks the call's approver, unless this `reason` has had a yes in the thread. Say in it how far a yes reaches.
///
/// Nobody is asked where every environment is unconfined, and the answer is no where none may ask. The error tells the
/// model why, and follows a colon.
pub async fn ask_once(call: &ToolInvocation, reason: &str) -> Result<(), String> {
    let (data, environments) = (call.thread().data(), &call.step().settings().environments);
    let all =
        |holds: fn(&EnvironmentInfo) -> bool| !environments.is_empty() && environments.iter().all(holds);
    if all(|environment| environment.unconfined) || data.get::<CallsAreTheUsers>().is_some() {
        return Ok(());
    }
    // The calls that a host makes itself are not recorded, so their ids repeat.
    let this_call = (call.turn().id().to_owned(), call.call_id().to_owned());
    let answers = data.get_or_default::<Answers>();
    let mut answers = call.untimed(answers.0.lock()).await;
    match answers.get(reason) {
        Some(Answer::Yes) => return Ok(()),
        Some(Answer::No { call, why }) if *call == this_call => return Err(why.clone()),
        _ if all(|environment| environment.never_asks) => {
            return Err("it needs approval, and the approval policy is Never. Do not try it again.".into());
        }
        _ => {}
    }
    let why = match ApprovalRequest::new(Action::ToolCall, reason).ask(call).await {
        Some(Decision::Allow | Decision::AllowForThread) => {
            answers.insert(reason.to_owned(), Answer::Yes);
            return Ok(());
        }
        Some(Decision::Deny(why)) if why.trim().is_empty() => "it was not approved.".into(),
        Some(Decision::Deny(why)) => format!("it was not approved: {why}"),
        None => "it needs approval, and there is nobody to ask. Do not try it again.".into(),
    };
    answers.insert(reason.to_owned(), Answer::No { call: this_call, why: why.clone() });
    Err(why)
}
