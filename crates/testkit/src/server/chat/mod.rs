//! The Chat Completions API.

mod read;

use std::collections::HashMap;

use serde_json::{Value, json};
use toolyard_extension_api::{Completion, ModelError, ModelEvent, Prompt, ResponseItem, StopReason};

use super::Api;
use super::field::{Checked, Field};
use super::flatten::{flat_name, summary};
use super::responses::error_body;
use crate::loopback::Step;
use crate::reply::Beat;
use crate::request::Http;

pub(super) struct Chat;

impl Api for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn read(&self, request: &Http) -> Checked<Prompt> {
        read::prompt(&Field::root(&request.body))
    }

    fn error(&self, error: &ModelError) -> Value {
        error_body(error)
    }

    fn stream(&self, number: usize, body: &Value, beats: Vec<Beat>) -> Vec<Step> {
        let mut stream = Stream { number, model: body["model"].clone(), ..Stream::default() };
        stream.delta(json!({"role": "assistant", "content": ""}));
        for beat in beats {
            match beat {
                Beat::Event(ModelEvent::TextDelta(text)) => {
                    stream.text_sent = true;
                    stream.delta(json!({"content": text}));
                }
                Beat::Event(ModelEvent::ReasoningDelta(text)) => {
                    stream.reasoning_sent = true;
                    stream.delta(json!({"reasoning_content": text}));
                }
                Beat::Event(ModelEvent::ArgumentDelta(delta)) => {
                    let index = stream.begin(&delta.call_id, &flat_name(&delta.tool), None);
                    stream.arguments(index, &delta.delta);
                }
                Beat::Event(ModelEvent::Item(item)) => stream.item(&item),
                Beat::Event(ModelEvent::Completed(completion)) => {
                    stream.complete(&completion, body["stream_options"]["include_usage"] == true);
                }
                Beat::Event(_) => {}
                Beat::Error(error) => stream.send(error_body(&error)),
                Beat::Pause(pause) => stream.steps.push(Step::Pause(pause)),
                Beat::Cut => stream.steps.push(Step::Cut),
            }
        }
        stream.steps
    }
}

#[derive(Default)]
struct Stream {
    number: usize,
    model: Value,
    steps: Vec<Step>,
    calls: usize,
    /// The index of each call that has begun and not ended, by its id.
    open: HashMap<String, usize>,
    /// Whether deltas have already carried the next message.
    text_sent: bool,
    reasoning_sent: bool,
}

impl Stream {
    fn send(&mut self, data: impl std::fmt::Display) {
        self.steps.push(Step::Data(format!("data: {data}\n\n").into()));
    }

    fn chunk(&mut self, mut chunk: Value) {
        chunk["id"] = format!("chatcmpl-{}", self.number).into();
        chunk["object"] = "chat.completion.chunk".into();
        chunk["created"] = 0.into();
        chunk["model"] = self.model.clone();
        self.send(chunk);
    }

    fn delta(&mut self, delta: Value) {
        self.chunk(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}));
    }

    /// Announces a call unless it is open already, and gives its index.
    fn begin(&mut self, id: &str, name: &str, extra_content: Option<&Value>) -> usize {
        if let Some(&index) = self.open.get(id) {
            return index;
        }
        let index = self.calls;
        self.calls += 1;
        self.open.insert(id.to_owned(), index);
        let function = json!({"name": name, "arguments": ""});
        let mut call = json!({"index": index, "id": id, "type": "function", "function": function});
        if let Some(extra) = extra_content {
            call["extra_content"] = extra.clone();
        }
        self.delta(json!({"tool_calls": [call]}));
        index
    }

    fn arguments(&mut self, index: usize, text: &str) {
        self.delta(json!({"tool_calls": [{"index": index, "function": {"arguments": text}}]}));
    }

    fn item(&mut self, item: &ResponseItem) {
        match item {
            ResponseItem::Message(message) if !std::mem::take(&mut self.text_sent) => {
                self.delta(json!({"content": message.text()}));
            }
            ResponseItem::Reasoning(reasoning) if !std::mem::take(&mut self.reasoning_sent) => {
                self.delta(json!({"reasoning_content": summary(reasoning)}));
            }
            ResponseItem::FunctionCall(call) => {
                if !self.open.contains_key(&call.call_id) {
                    let index = self.begin(&call.call_id, &call.name, call.extra.get("extra_content"));
                    self.arguments(index, &call.arguments);
                }
                self.open.remove(&call.call_id);
            }
            _ => {}
        }
    }

    fn complete(&mut self, completion: &Completion, include_usage: bool) {
        let reason = match completion.stop {
            StopReason::Finished if self.calls > 0 => "tool_calls",
            StopReason::Finished => "stop",
            StopReason::TokenLimit => "length",
            StopReason::ContentFilter => "content_filter",
            // The body ends in good order, but without a last event.
            _ => return,
        };
        self.chunk(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        if let Some(usage) = completion.usage.filter(|_| include_usage) {
            self.chunk(json!({"choices": [], "usage": {
                "prompt_tokens": usage.input_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cached_input_tokens},
                "completion_tokens": usage.output_tokens,
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_output_tokens},
                "total_tokens": usage.total(),
            }}));
        }
        self.send("[DONE]");
    }
}
