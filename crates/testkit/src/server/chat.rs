//! The Chat Completions API.

mod read;
mod rules;

use std::collections::HashMap;

use serde_json::{Value, json};
use toolyard_extension_api::{
    Completion, ModelError, ModelEvent, Prompt, ResponseItem, StopReason, TokenUsage,
};

use super::api::{Answer, Api, Incoming};
use super::field::Checked;
use super::flatten::{flat_name, summary};
use super::responses::error_body;
use crate::loopback::Step;
use crate::reply::Beat;

pub(super) struct Chat;

impl Api for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn read(&self, request: &Incoming<'_>) -> Checked<Prompt> {
        read::prompt(&request.body)
    }

    fn check(&self, request: &Incoming<'_>) -> Checked {
        rules::check(request)
    }

    fn overflow(&self, tokens: u64, window: u64) -> String {
        format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        )
    }

    fn error(&self, error: &ModelError) -> Value {
        error_body(error)
    }

    fn stream(&self, request: &Incoming<'_>, Answer { number, beats, usage }: Answer) -> Vec<Step> {
        let body = request.body.value;
        let usage = usage.filter(|_| body["stream_options"]["include_usage"] == true);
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
                Beat::Event(ModelEvent::Completed(completion)) => stream.complete(&completion, usage),
                Beat::Event(_) => {}
                Beat::Error(error) => stream.send(error_body(&error)),
                Beat::RawStop(reason) => stream.raw_stop = Some(reason),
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
    raw_stop: Option<String>,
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

    fn complete(&mut self, completion: &Completion, usage: Option<TokenUsage>) {
        let reason = match completion.stop {
            StopReason::Finished if self.calls > 0 || completion.announces_calls => "tool_calls",
            StopReason::Finished => "stop",
            StopReason::TokenLimit => "length",
            StopReason::ContentFilter => "content_filter",
            // The body ends in good order, but without a last event.
            _ => return,
        };
        let reason = self.raw_stop.as_deref().unwrap_or(reason);
        self.chunk(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        if let Some(usage) = usage {
            self.chunk(json!({"choices": [], "usage": {
                "prompt_tokens": usage.input_tokens,
                "prompt_tokens_details": {
                    "cached_tokens": usage.cached_input_tokens,
                    "cache_write_tokens": usage.cache_write_input_tokens,
                },
                "completion_tokens": usage.output_tokens,
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_output_tokens},
                "total_tokens": usage.total(),
            }}));
        }
        self.send("[DONE]");
    }
}
