//! One content block of a response, while it streams.

use serde_json::{Map, Value};
use toolyard_extension_api::{
    ArgumentDelta, FunctionCall, Json, ModelEvent, OpaqueItem, ResponseItem, ToolName,
};

use crate::inline::MAX_EVENT_VALUES;
use crate::sink::{Sink, weight};
use crate::surrogates::Joiner;

/// The fields that come in pieces. A block has one of them at most.
const TEXTS: [&str; 3] = ["text", "thinking", "content"];

pub(super) struct Block {
    fields: Map<String, Value>,
    text_joiner: Joiner,
    /// The pieces of its input so far.
    input: String,
    input_joiner: Joiner,
    pub(super) closed: bool,
}

impl Block {
    /// A block may open with some or all of its content.
    pub(super) fn start(mut fields: Map<String, Value>, out: &mut Sink) -> Self {
        let mut opening = Map::new();
        for name in TEXTS {
            if let Some(Value::String(text)) = fields.get_mut(name) {
                opening.insert(name.into(), std::mem::take(text).into());
            }
        }
        out.count_item();
        out.count(fields.iter().map(|(name, value)| name.len() + weight(value)).sum());
        let (text_joiner, input, input_joiner) = Default::default();
        let mut block = Self { fields, text_joiner, input, input_joiner, closed: false };
        block.extend(&opening.into(), out);
        block
    }

    pub(super) fn kind(&self) -> &str {
        self.field("type")
    }

    pub(super) fn field(&self, name: &str) -> &str {
        self.fields.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub(super) fn extend(&mut self, delta: &Value, out: &mut Sink) {
        if let Some(json) = piece(delta, "partial_json") {
            let json = out.join(&mut self.input_joiner, json);
            let json = out.fit_arguments(self.input.len(), &json);
            self.input.push_str(json);
            if self.kind() == "tool_use" && !json.is_empty() {
                let tool = ToolName::plain(self.field("name"));
                out.push(ModelEvent::ArgumentDelta(ArgumentDelta::new(self.field("id"), tool, json)));
            }
        }
        for name in TEXTS {
            if let Some(text) = piece(delta, name) {
                let more = out.join(&mut self.text_joiner, text);
                self.append(name, &more, out);
            }
        }
        // A signature comes whole.
        if let Some(signature) = piece(delta, "signature") {
            out.count(signature.len());
            self.fields.insert("signature".into(), signature.into());
        }
    }

    fn append(&mut self, name: &str, more: &str, out: &mut Sink) {
        match self.fields.entry(name).or_insert(Value::Null) {
            Value::String(text) => text.push_str(more),
            other => *other = more.into(),
        }
        match (self.kind(), name) {
            ("text", "text") if !out.holds_message => out.show(ModelEvent::TextDelta, more),
            ("thinking", "thinking") => out.show(ModelEvent::ReasoningDelta, more),
            _ => {}
        }
    }

    /// No more of its text comes.
    pub(super) fn end_text(&mut self, out: &mut Sink) {
        let name = TEXTS.into_iter().find(|name| self.fields.get(*name).is_some_and(Value::is_string));
        if let (Some(name), Some(rest)) = (name, self.text_joiner.rest()) {
            self.append(name, rest, out);
        }
    }

    /// Whether this call's input may have been cut off. Only what follows it can tell.
    fn is_doubtful(&self) -> bool {
        let input = self.arguments().and_then(|input| Json::parse_written(&input, usize::MAX).ok());
        input.is_none_or(|input| !input.view().is_object())
    }

    fn arguments(&self) -> Option<String> {
        if !self.input.trim().is_empty() {
            return Some(self.input.clone());
        }
        match self.fields.get("input")? {
            Value::Null => None,
            Value::String(input) => Some(input.clone()).filter(|input| !matches!(input.trim(), "" | "{}")),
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
                if let Ok(input) = Json::parse_within(&self.input, MAX_EVENT_VALUES) {
                    self.fields.insert("input".into(), input.to_value());
                }
                ResponseItem::Other(self.fields.into())
            }
        }
    }
}

fn piece<'a>(delta: &'a Value, name: &str) -> Option<&'a str> {
    delta[name].as_str().filter(|text| !text.is_empty())
}

/// The field of a reasoning item that holds a `thinking` or `redacted_thinking` block, whole.
pub(super) const THINKING_FIELD: &str = "messages_block";
