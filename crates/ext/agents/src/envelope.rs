//! The user messages in which agents hear from each other.
//!
//! An agent's words appear only inside one line of JSON that holds no `<`, so they can neither end their envelope
//! nor start another, even where an API joins neighbouring messages.

use toolyard_extension_api::{Message, MessageRole, TruncationPolicy, cut_middle, json, serde_json::Value};

use crate::gate::Family;
use crate::tree::Status;

pub(crate) const NEW_TASK: &str = "NEW_TASK";
pub(crate) const MESSAGE: &str = "MESSAGE";

pub(crate) fn letter(kind: &str, sender: &str, recipient: &str, payload: &str) -> Message {
    let payload = one_line(&payload.into());
    format!("Message Type: {kind}\nTask name: {recipient}\nSender: {sender}\nPayload:\n{payload}").into()
}

/// Tells a parent how a turn of its child ended. There is nothing to tell of one that was stopped.
pub(crate) fn report(
    family: Family,
    child: &str,
    parent: &str,
    status: &Status,
    limit: TruncationPolicy,
) -> Option<Message> {
    let (key, kind, text) = match status {
        Status::Completed(answer) => ("completed", "FINAL_ANSWER", answer),
        Status::Errored(error) => ("errored", "ERROR", error),
        Status::PendingInit | Status::Running | Status::Interrupted | Status::Shutdown => return None,
    };
    let text = cut_middle(text, limit);
    Some(match family {
        Family::V1 => {
            let body = one_line(&json!({"agent_path": child, "status": {key: text}}));
            format!("<subagent_notification>\n{body}\n</subagent_notification>").into()
        }
        Family::V2 => letter(kind, child, parent, &text),
    })
}

/// Whether a message sets a task, as opposed to a notice that arrived during one.
pub(crate) fn starts_turn(message: &Message) -> bool {
    let text = message.text();
    let kind = text.strip_prefix("Message Type: ");
    let notices = ["<subagent_notification>", "<turn_aborted>"];
    message.role == MessageRole::User
        && kind.is_none_or(|kind| kind.starts_with(NEW_TASK))
        && !notices.iter().any(|tag| text.starts_with(tag))
}

/// These characters occur only inside JSON's strings, where an escape means the same.
fn one_line(value: &Value) -> String {
    let escape = |text: String, raw: char| text.replace(raw, &format!("\\u{:04x}", u32::from(raw)));
    ['<', '\u{85}', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_string(), escape)
}
