//! One content block of a response, while it streams.

use serde_json::{Map, Value};
use toolyard_extension_api::{ArgumentDelta, FunctionCall, ModelEvent, OpaqueItem, ResponseItem, ToolName};

use super::THINKING_FIELD;
use super::content::as_object;

pub(super) struct Block {
    fields: Map<String, Value>,
    /// The pieces of its input so far.
    input: String,
    pub(super) closed: bool,
}

impl Block {
    /// A block may open with some or all of its content.
    pub(super) fn start(fields: Map<String, Value>, out: &mut Vec<ModelEvent>) -> Self {
        let block = Self { fields, input: String::new(), closed: false };
        match block.kind() {
            "text" => out.extend(piece(block.fields.get("text")).map(ModelEvent::TextDelta)),
            "thinking" => out.extend(piece(block.fields.get("thinking")).map(ModelEvent::ReasoningDelta)),
            _ => {}
        }
        block
    }

    pub(super) fn kind(&self) -> &str {
        self.field("type")
    }

    pub(super) fn field(&self, name: &str) -> &str {
        self.fields.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn extend(&mut self, delta: &Value, out: &mut Vec<ModelEvent>) {
        if let Some(json) = piece(delta.get("partial_json")) {
            self.input.push_str(&json);
            if self.kind() == "tool_use" {
                let tool = ToolName::plain(self.field("name"));
                out.push(ModelEvent::ArgumentDelta(ArgumentDelta::new(self.field("id"), tool, json)));
            }
        }
        for name in ["text", "thinking", "signature", "content"] {
            let Some(more) = piece(delta.get(name)) else { continue };
            match self.fields.entry(name).or_insert(Value::Null) {
                // A signature comes whole.
                Value::String(text) if name != "signature" => text.push_str(&more),
                other => *other = more.as_str().into(),
            }
            match (self.kind(), name) {
                ("text", "text") => out.push(ModelEvent::TextDelta(more)),
                ("thinking", "thinking") => out.push(ModelEvent::ReasoningDelta(more)),
                _ => {}
            }
        }
    }

    /// Whether this is a call whose input may have been cut off. Only what follows it can tell.
    pub(super) fn is_doubtful(&self) -> bool {
        self.kind() == "tool_use" && self.arguments().is_none_or(|input| as_object(&input).is_none())
    }

    fn arguments(&self) -> Option<String> {
        if !self.input.trim().is_empty() {
            return Some(self.input.clone());
        }
        match self.fields.get("input")? {
            Value::Null => None,
            Value::Object(input) if input.is_empty() => None,
            Value::String(input) => Some(input.clone()).filter(|input| !input.trim().is_empty()),
            input => Some(input.to_string()),
        }
    }

    /// For any block but text. `cut_off` says that the response ended early, with this block.
    pub(super) fn into_item(mut self, cut_off: bool) -> ResponseItem {
        match self.kind() {
            "tool_use" => {
                let arguments = self.arguments().unwrap_or_else(|| "{}".into());
                let mut call = FunctionCall::new(self.field("id"), self.field("name"), arguments);
                if cut_off && self.is_doubtful() {
                    call.extra.insert("status".into(), "incomplete".into());
                }
                ResponseItem::FunctionCall(call)
            }
            "thinking" | "redacted_thinking" => {
                let extra = Map::from_iter([(THINKING_FIELD.to_owned(), Value::Object(self.fields))]);
                ResponseItem::Reasoning(OpaqueItem::new(extra))
            }
            _ => {
                if let Ok(input) = serde_json::from_str(&self.input) {
                    self.fields.insert("input".into(), input);
                }
                ResponseItem::Other(self.fields.into())
            }
        }
    }
}

fn piece(value: Option<&Value>) -> Option<String> {
    value?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
