//! Tells the model and the host of commands that have ended since they yielded.

use std::sync::Arc;

use toolyard_extension_api::{
    CommandEnded, FollowUp, StepContext, ToolOutput, TruncationPolicy, TurnContext, cut_middle, json, preview,
};

use crate::kind::Kind;
use crate::report::ending;
use crate::session::Session;
use crate::sessions::{Audience, Sessions};

const SCRIPT_BYTES: usize = 200;
const TAIL_BYTES: usize = 2000;

/// The id of the `write_stdin` that fetches a session's end, so that the output meets all that guards a poll.
pub(crate) fn call_id(session_id: u32) -> String {
    format!("end_of_session_{session_id}")
}

pub(crate) fn tell_host(turn: &TurnContext) {
    let Some(sessions) = turn.thread().data().get::<Sessions>() else { return };
    for (id, script, session) in sessions.untold(Audience::Host) {
        sessions.mark_told(id, Audience::Host);
        let script = preview(&turn.thread().secrets().mask(&script));
        turn.emit(CommandEnded::new(id, script, ending(&session.status()).0.unwrap_or(-1)));
    }
}

pub(crate) fn follow_ups(step: &StepContext) -> Vec<FollowUp> {
    let Some(sessions) = step.thread().data().get::<Sessions>() else { return Vec::new() };
    tell_host(step.turn());
    let follow_up = |(id, script, _): (u32, String, _)| {
        let script = step.thread().secrets().mask(&script).into_owned();
        let script = json!(cut_middle(&script, TruncationPolicy::Bytes(SCRIPT_BYTES)));
        let sessions = Arc::clone(&sessions);
        FollowUp::new(
            format!("The command of session {id} has ended: {script}"),
            Kind::WriteStdin.name(),
            call_id(id),
            json!({"session_id": id}).to_string(),
            move || sessions.mark_told(id, Audience::Model),
        )
    };
    sessions.untold(Audience::Model).into_iter().map(follow_up).collect()
}

/// The exit code and the last of the unread output, all of which stays for the model's own `write_stdin`.
pub(crate) fn result(session: &Session) -> ToolOutput {
    let (exit_code, note) = ending(&session.status());
    let mut unread = session.peek();
    if let Some(note) = note {
        let gap = if unread.is_empty() || unread.ends_with('\n') { "" } else { "\n" };
        unread += &format!("{gap}[{note}]");
    }
    let start =
        (unread.len().saturating_sub(TAIL_BYTES)..).find(|at| unread.is_char_boundary(*at)).unwrap_or(0);
    let label = if start == 0 { "Output" } else { "The last of the output (write_stdin gives more)" };
    let header = format!("Process exited with code {}\n{label}:\n", exit_code.unwrap_or(-1));
    // Hooks judge the end by all of it.
    ToolOutput::text(&unread[start..]).with_header(header).with_hook_view(unread).already_cut()
}
