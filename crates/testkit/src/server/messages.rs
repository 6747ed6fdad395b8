//! The Anthropic Messages API.

mod read;
mod rules;
mod thinking;

use serde_json::{Value, json};
use toolyard_extension_api::{
    Completion, ModelError, ModelErrorKind, ModelEvent, Prompt, ResponseItem, StopReason, TokenUsage,
};

use self::thinking::{BOUND_ELSEWHERE, Binding, INVALID_SIGNATURE};
use super::api::{Answer, Api, Incoming};
use super::field::Checked;
use super::flatten::{flat_name, summary};
use crate::loopback::Step;
use crate::reply::{Beat, usual_status};

pub(super) struct Messages;

impl Api for Messages {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn is_anthropic(&self) -> bool {
        true
    }

    fn read(&self, request: &Incoming<'_>) -> Checked<Prompt> {
        if request.http.header("anthropic-version").is_none() {
            return Err("the header `anthropic-version` is required".into());
        }
        read::prompt(&request.body, &request.model)
    }

    fn check(&self, request: &Incoming<'_>) -> Checked {
        rules::check(request)?;
        Binding::after(request).map(drop)
    }

    fn overflow(&self, tokens: u64, window: u64) -> String {
        format!("{tokens} tokens > {window} maximum")
    }

    fn listed(&self, name: &str, window: u64) -> Value {
        json!({"id": name, "type": "model", "display_name": name, "max_input_tokens": window})
    }

    fn error(&self, error: &ModelError) -> Value {
        let kind = match error.kind() {
            ModelErrorKind::RateLimit => "rate_limit_error",
            ModelErrorKind::Quota => "billing_error",
            ModelErrorKind::Authentication => "authentication_error",
            kind if usual_status(kind) < 500 => "invalid_request_error",
            _ => "api_error",
        };
        // The API has no code for these, only this wording.
        let message = match error.kind() {
            ModelErrorKind::ContextOverflow => format!("prompt is too long: {error}"),
            ModelErrorKind::InvalidImage => format!("Could not process image: {error}"),
            ModelErrorKind::StaleReasoning => format!("{INVALID_SIGNATURE} {BOUND_ELSEWHERE} {error}"),
            _ => error.to_string(),
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn stream(&self, request: &Incoming<'_>, Answer { number, mut beats, usage }: Answer) -> Vec<Step> {
        thinking::add_unscripted(request, &mut beats);
        let mut stream = Stream { binding: Binding::after(request).unwrap_or_default(), ..Stream::default() };
        stream.start(number, request.name, usage);
        for beat in beats {
            match beat {
                Beat::Event(ModelEvent::TextDelta(text)) => stream.add(Block::Text, &text),
                Beat::Event(ModelEvent::ReasoningDelta(text)) => stream.add(Block::Thinking, &text),
                Beat::Event(ModelEvent::ArgumentDelta(delta)) => {
                    stream.add(Block::Call { id: delta.call_id, name: flat_name(&delta.tool) }, &delta.delta);
                }
                Beat::Event(ModelEvent::Item(item)) => stream.item(item),
                Beat::Event(ModelEvent::Completed(completion)) => stream.complete(&completion, usage),
                Beat::Event(_) => {}
                Beat::Error(error) => stream.send("error", self.error(&error)),
                Beat::RawStop(reason) => stream.raw_stop = Some(reason),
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
    /// What the open block holds so far.
    text: String,
    binding: Binding,
    raw_stop: Option<String>,
    called: bool,
}

impl Stream {
    fn send(&mut self, kind: &str, mut event: Value) {
        event["type"] = kind.into();
        self.steps.push(Step::Data(format!("event: {kind}\ndata: {event}\n\n").into()));
    }

    fn start(&mut self, number: usize, model: &str, usage: Option<TokenUsage>) {
        let mut message = json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [],
        });
        if let Some(usage) = usage {
            // Unlike the other APIs, this one leaves cached tokens out of `input_tokens`.
            let cached = usage.cached_input_tokens.saturating_add(usage.cache_write_input_tokens);
            message["usage"] = json!({
                "input_tokens": usage.input_tokens.saturating_sub(cached),
                "cache_creation_input_tokens": usage.cache_write_input_tokens,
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
        // Thinking whose text is left out has only its signature.
        if !(block == Block::Thinking && text.is_empty()) {
            self.delta(kind, field, text);
        }
        self.text.push_str(text);
        self.open = Some(block);
    }

    fn close(&mut self) {
        let Some(block) = self.open.take() else { return };
        let text = std::mem::take(&mut self.text);
        match block {
            Block::Thinking => {
                let signature = self.binding.sign(&text);
                self.delta("signature_delta", "signature", &signature);
            }
            // Blank text cannot be sent back.
            Block::Text if text.trim().is_empty() => {}
            Block::Text => self.binding.pass(&text.into()),
            Block::Call { id, name } => {
                let input = serde_json::from_str(&text).ok().filter(Value::is_object).unwrap_or(json!({}));
                self.binding.pass(&json!({"type": "tool_use", "id": id, "name": name, "input": input}));
            }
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

    fn complete(&mut self, completion: &Completion, usage: Option<TokenUsage>) {
        let reason = match completion.stop {
            StopReason::Finished if self.called || completion.announces_calls => "tool_use",
            StopReason::Finished => "end_turn",
            StopReason::TokenLimit => "max_tokens",
            StopReason::ContentFilter => "refusal",
            // The body ends in good order, but without a last event.
            _ => return,
        };
        self.close();
        let reason = self.raw_stop.as_deref().unwrap_or(reason);
        let mut event = json!({"delta": {"stop_reason": reason, "stop_sequence": null}});
        if let Some(usage) = usage {
            event["usage"] = json!({"output_tokens": usage.output_tokens});
        }
        self.send("message_delta", event);
        self.send("message_stop", json!({}));
    }
}
