//! The Anthropic Messages API.

mod read;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use toolyard_extension_api::{
    Completion, ModelError, ModelErrorKind, ModelEvent, Prompt, ResponseItem, StopReason, TokenUsage,
};

use super::Api;
use super::field::{Checked, Field};
use super::flatten::{flat_name, summary};
use crate::loopback::Step;
use crate::reply::Beat;
use crate::request::Http;

pub(super) struct Messages;

/// A function of the text alone, so that a thread can go on with a second server.
fn signature(thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    thinking.hash(&mut hasher);
    format!("signed{:016x}", hasher.finish())
}

impl Api for Messages {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn flags_failure(&self) -> bool {
        true
    }

    fn read(&self, request: &Http) -> Checked<Prompt> {
        if !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("anthropic-version")) {
            return Err("the header `anthropic-version` is required".into());
        }
        read::prompt(&Field::root(&request.body))
    }

    fn error(&self, error: &ModelError) -> Value {
        let kind = match error.kind() {
            ModelErrorKind::RateLimit => "rate_limit_error",
            ModelErrorKind::Quota => "billing_error",
            ModelErrorKind::Authentication => "authentication_error",
            ModelErrorKind::ContextOverflow | ModelErrorKind::InvalidRequest => "invalid_request_error",
            _ => "api_error",
        };
        // The API has no code for an overflow, only this wording.
        let overflow = error.kind() == ModelErrorKind::ContextOverflow;
        let message = if overflow { format!("prompt is too long: {error}") } else { error.to_string() };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn stream(&self, number: usize, body: &Value, beats: Vec<Beat>) -> Vec<Step> {
        let usage = match beats.last() {
            Some(Beat::Event(ModelEvent::Completed(completion))) => completion.usage,
            _ => None,
        };
        let mut stream = Stream::default();
        stream.start(number, &body["model"], usage);
        for beat in beats {
            match beat {
                Beat::Event(ModelEvent::TextDelta(text)) => stream.add(Block::Text, &text),
                Beat::Event(ModelEvent::ReasoningDelta(text)) => stream.add(Block::Thinking, &text),
                Beat::Event(ModelEvent::ArgumentDelta(delta)) => {
                    stream.add(Block::Call { id: delta.call_id, name: flat_name(&delta.tool) }, &delta.delta);
                }
                Beat::Event(ModelEvent::Item(item)) => stream.item(item),
                Beat::Event(ModelEvent::Completed(completion)) => stream.complete(&completion),
                Beat::Event(_) => {}
                Beat::Error(error) => stream.send("error", self.error(&error)),
                Beat::Pause(pause) => stream.steps.push(Step::Pause(pause)),
                Beat::Cut => stream.steps.push(Step::Cut),
            }
        }
        stream.steps
    }
}

#[derive(PartialEq)]
enum Block {
    Text,
    Thinking,
    Call { id: String, name: String },
}

#[derive(Default)]
struct Stream {
    steps: Vec<Step>,
    /// Blocks never overlap, so this counts those that have ended.
    index: usize,
    open: Option<Block>,
    thinking: String,
    called: bool,
}

impl Stream {
    fn send(&mut self, kind: &str, mut event: Value) {
        event["type"] = kind.into();
        self.steps.push(Step::Data(format!("event: {kind}\ndata: {event}\n\n").into()));
    }

    fn start(&mut self, number: usize, model: &Value, usage: Option<TokenUsage>) {
        let mut message = json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [],
        });
        if let Some(usage) = usage {
            // Unlike the other APIs, this one leaves cached tokens out of `input_tokens`.
            message["usage"] = json!({
                "input_tokens": usage.input_tokens.saturating_sub(usage.cached_input_tokens),
                "cache_read_input_tokens": usage.cached_input_tokens,
                "output_tokens": usage.output_tokens.min(1),
            });
        }
        self.send("message_start", json!({"message": message}));
        self.send("ping", json!({}));
    }

    fn delta(&mut self, kind: &str, field: &str, text: &str) {
        self.send("content_block_delta", json!({"index": self.index, "delta": {"type": kind, field: text}}));
    }

    fn add(&mut self, block: Block, text: &str) {
        let (head, kind, field) = match &block {
            Block::Text => (json!({"type": "text", "text": ""}), "text_delta", "text"),
            Block::Thinking => (json!({"type": "thinking", "thinking": ""}), "thinking_delta", "thinking"),
            Block::Call { id, name } => {
                self.called = true;
                let head = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
                (head, "input_json_delta", "partial_json")
            }
        };
        if self.open.as_ref() != Some(&block) {
            self.close();
            self.send("content_block_start", json!({"index": self.index, "content_block": head}));
        }
        if block == Block::Thinking {
            self.thinking.push_str(text);
        }
        self.open = Some(block);
        self.delta(kind, field, text);
    }

    fn close(&mut self) {
        let Some(block) = self.open.take() else { return };
        if block == Block::Thinking {
            let signature = signature(&std::mem::take(&mut self.thinking));
            self.delta("signature_delta", "signature", &signature);
        }
        self.send("content_block_stop", json!({"index": self.index}));
        self.index += 1;
    }

    fn item(&mut self, item: ResponseItem) {
        let (block, text) = match item {
            ResponseItem::Message(message) => (Block::Text, message.text()),
            ResponseItem::Reasoning(reasoning) => (Block::Thinking, summary(&reasoning)),
            ResponseItem::FunctionCall(call) => {
                // A call without arguments streams one empty delta.
                let input = if call.arguments == "{}" { String::new() } else { call.arguments };
                (Block::Call { id: call.call_id, name: call.name }, input)
            }
            _ => return,
        };
        if self.open.as_ref() != Some(&block) {
            self.add(block, &text);
        }
        self.close();
    }

    fn complete(&mut self, completion: &Completion) {
        let reason = match completion.stop {
            StopReason::Finished if self.called => "tool_use",
            StopReason::Finished => "end_turn",
            StopReason::TokenLimit => "max_tokens",
            StopReason::ContentFilter => "refusal",
            // The body ends in good order, but without a last event.
            _ => return,
        };
        self.close();
        let mut event = json!({"delta": {"stop_reason": reason, "stop_sequence": null}});
        if let Some(usage) = completion.usage {
            event["usage"] = json!({"output_tokens": usage.output_tokens});
        }
        self.send("message_delta", event);
        self.send("message_stop", json!({}));
    }
}
