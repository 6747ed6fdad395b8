//! Content as a span may hold it: masked, then cut, and with no image.

use serde_json::{Value, json};
use toolyard_protocol::{History, HistoryEntry, MessageRole, ResponseItem, TruncationPolicy};
use toolyard_tools::{Secrets, cut_middle};

const MAX_TEXT: TruncationPolicy = TruncationPolicy::Bytes(8 * 1024);
const MAX_NAME: TruncationPolicy = TruncationPolicy::Bytes(256);
/// For all the messages of one attribute, as JSON. One text fits, however it is escaped.
const MAX_MESSAGES_BYTES: usize = 64 * 1024;

pub(super) fn text(text: &str, secrets: &Secrets) -> String {
    cut_middle(&secrets.mask(text), MAX_TEXT).into_owned()
}

/// A name or an id that the model may have made up.
pub(super) fn name(name: &str, secrets: &Secrets) -> String {
    cut_middle(&secrets.mask(name), MAX_NAME).into_owned()
}

pub(super) fn instructions(instructions: &str, secrets: &Secrets) -> String {
    json!([text_part(instructions, secrets)]).to_string()
}

/// The newest messages that fit.
pub(super) fn input(history: &History, secrets: &Secrets) -> String {
    let mut kept = Bounded::default();
    for entry in history.iter().rev() {
        let message = message(entry, secrets);
        if message.is_some_and(|message| !kept.push(message)) {
            break;
        }
    }
    kept.values.reverse();
    Value::from(kept.values).to_string()
}

/// A response, as far as it fits.
#[derive(Default)]
pub(super) struct Output(Bounded);

impl Output {
    pub(super) fn add(&mut self, item: &ResponseItem, secrets: &Secrets) {
        if let Some(part) = part(item, secrets) {
            self.0.push(part);
        }
    }

    pub(super) fn finish(&self, reason: &str) -> String {
        json!([{"role": "assistant", "parts": self.0.values, "finish_reason": reason}]).to_string()
    }
}

#[derive(Default)]
struct Bounded {
    values: Vec<Value>,
    bytes: usize,
}

impl Bounded {
    /// Once one value is refused, all later ones are, so that what is kept has no gap.
    fn push(&mut self, value: Value) -> bool {
        self.bytes = self.bytes.saturating_add(value.to_string().len() + 1);
        let fits = self.bytes <= MAX_MESSAGES_BYTES;
        self.values.extend(fits.then_some(value));
        fits
    }
}

fn message(entry: &HistoryEntry, secrets: &Secrets) -> Option<Value> {
    let item = &entry.item;
    if item.output_kind().is_some() {
        let (id, response) = (name(item.call_id()?, secrets), text(&entry.output_text(), secrets));
        return Some(
            json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": response}]}),
        );
    }
    let role = match item {
        ResponseItem::Message(message) if message.role == MessageRole::User => "user",
        ResponseItem::Message(message) if message.role != MessageRole::Assistant => "system",
        _ => "assistant",
    };
    Some(json!({"role": role, "parts": [part(item, secrets)?]}))
}

/// Reasoning and a provider's own items have none.
fn part(item: &ResponseItem, secrets: &Secrets) -> Option<Value> {
    if let ResponseItem::Message(message) = item {
        let has_text = message.content.iter().any(|part| part.as_text().is_some());
        return has_text.then(|| text_part(&message.text(), secrets));
    }
    Some(json!({
        "type": "tool_call",
        "id": name(item.call_id()?, secrets),
        "name": name(&item.tool_name()?.to_string(), secrets),
        "arguments": text(&item.call_input()?, secrets),
    }))
}

fn text_part(content: &str, secrets: &Secrets) -> Value {
    json!({"type": "text", "content": text(content, secrets)})
}
