//! The Responses API.

mod rules;

use std::collections::HashMap;
use std::sync::Mutex;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolyard_base::lock;
use toolyard_extension_api::{
    ArgumentDelta, Completion, History, ModelError, ModelErrorKind, ModelEvent, Prompt, ResponseItem,
    StopReason, TokenUsage, ToolSpec,
};

use super::api::{Answer, Api, Incoming, require_stream};
use super::field::Checked;
use super::flatten::custom_call_ids;
use crate::loopback::Step;
use crate::reply::Beat;

#[derive(Default)]
pub(super) struct Responses {
    /// The reasoning item that each call came after, by their item ids.
    reasoned: Mutex<HashMap<String, String>>,
}

/// An error as both OpenAI APIs give it.
pub(super) fn error_body(error: &ModelError) -> Value {
    let (kind, code) = match error.kind() {
        ModelErrorKind::RateLimit => ("rate_limit_error", "rate_limit_exceeded"),
        ModelErrorKind::Quota => ("insufficient_quota", "insufficient_quota"),
        ModelErrorKind::Authentication => ("invalid_request_error", "invalid_api_key"),
        ModelErrorKind::ContextOverflow => ("invalid_request_error", "context_length_exceeded"),
        ModelErrorKind::InvalidRequest => ("invalid_request_error", "invalid_value"),
        ModelErrorKind::PolicyBlock => ("invalid_request_error", "misalignment_policy_violation"),
        ModelErrorKind::InvalidImage => ("invalid_request_error", "invalid_image"),
        ModelErrorKind::StaleReasoning => ("invalid_request_error", "invalid_encrypted_content"),
        _ => ("server_error", "server_error"),
    };
    json!({"error": {"type": kind, "code": code, "message": error.to_string()}})
}

#[derive(Deserialize)]
struct Body {
    #[serde(rename = "model")]
    _model: String,
    input: Value,
    #[serde(default)]
    tools: Vec<ToolSpec>,
    instructions: Option<String>,
    parallel_tool_calls: Option<bool>,
    prompt_cache_key: Option<String>,
}

impl Api for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn only_functions(&self) -> bool {
        false
    }

    fn read(&self, request: &Incoming<'_>) -> Checked<Prompt> {
        let json = request.body.value;
        let mut body: Body = read(json)?;
        require_stream(json)?;
        rules::form(&request.body, &lock(&self.reasoned))?;
        let mut history = History::new();
        match body.input {
            Value::String(text) => history.push(ResponseItem::user(text)),
            Value::Array(items) => {
                for (index, item) in items.into_iter().enumerate() {
                    let located = |error: String| format!("input[{index}]: {error}");
                    if item["type"] == "additional_tools" {
                        body.tools.extend(read::<Vec<ToolSpec>>(&item["tools"]).map_err(located)?);
                    } else {
                        history.push(read::<ResponseItem>(&item).map_err(located)?);
                    }
                }
            }
            _ => return Err("input: expected a string or a list of items".into()),
        }
        let mut prompt = Prompt::new(history, body.tools);
        prompt.instructions = body.instructions.map(Into::into);
        prompt.parallel_tool_calls = body.parallel_tool_calls.unwrap_or(true);
        prompt.cache_key = body.prompt_cache_key;
        prompt.output_schema = json.pointer("/text/format/schema").cloned().map(Into::into);
        Ok(prompt)
    }

    fn check(&self, request: &Incoming<'_>) -> Checked {
        rules::check(request)
    }

    fn overflow(&self, _tokens: u64, _window: u64) -> String {
        "Your input exceeds the context window of this model. Please adjust your input and try again.".into()
    }

    fn error(&self, error: &ModelError) -> Value {
        error_body(error)
    }

    fn stream(&self, _request: &Incoming<'_>, Answer { number, beats, usage }: Answer) -> Vec<Step> {
        let custom = custom_call_ids(&beats);
        let mut stream = Stream { number, ..Stream::default() };
        stream.response("created", json!({"status": "in_progress"}));
        for beat in beats {
            match beat {
                Beat::Event(ModelEvent::TextDelta(text)) => {
                    let head = json!({"type": "message", "role": "assistant", "content": []});
                    stream.delta("output_text", head, json!({"content_index": 0, "delta": text}));
                }
                Beat::Event(ModelEvent::ReasoningDelta(text)) => {
                    let head = json!({"type": "reasoning", "summary": []});
                    stream.delta("reasoning_summary_text", head, json!({"summary_index": 0, "delta": text}));
                }
                Beat::Event(ModelEvent::ArgumentDelta(delta)) => {
                    stream.argument_delta(&delta, custom.contains(&delta.call_id));
                }
                Beat::Event(ModelEvent::Item(item)) => stream.item(&item),
                Beat::Event(ModelEvent::Completed(completion)) => stream.complete(&completion, usage),
                // The API has no event for anything else.
                Beat::Event(_) => {}
                Beat::Error(error) => {
                    stream.response(
                        "failed",
                        json!({"status": "failed", "error": self.error(&error)["error"]}),
                    );
                }
                Beat::RawStop(reason) => stream.raw_stop = Some(reason),
                Beat::Pause(pause) => stream.steps.push(Step::Pause(pause)),
                Beat::Cut => stream.steps.push(Step::Cut),
            }
        }
        lock(&self.reasoned).extend(stream.reasoned);
        stream.steps
    }
}

#[derive(Default)]
struct Stream {
    number: usize,
    steps: Vec<Step>,
    events: usize,
    added: usize,
    /// The place of each item that has begun and not ended, by its type and call id.
    open: HashMap<String, usize>,
    output: Vec<Value>,
    reasoned: Vec<(String, String)>,
    raw_stop: Option<String>,
}

impl Stream {
    fn send(&mut self, kind: &str, mut event: Value) {
        event["type"] = format!("response.{kind}").into();
        event["sequence_number"] = self.events.into();
        self.events += 1;
        self.steps.push(Step::Data(format!("event: response.{kind}\ndata: {event}\n\n").into()));
    }

    fn response(&mut self, kind: &str, mut response: Value) {
        response["id"] = format!("resp_{}", self.number).into();
        response["object"] = "response".into();
        response["output"] = std::mem::take(&mut self.output).into();
        self.send(kind, json!({"response": response}));
    }

    /// Announces an item unless it is open already, and gives its place.
    fn begin(&mut self, mut head: Value) -> usize {
        if let Some(&place) = self.open.get(&key(&head)) {
            return place;
        }
        let place = self.added;
        self.added += 1;
        self.open.insert(key(&head), place);
        if let Some(fields) = head.as_object_mut() {
            fields.entry("id").or_insert_with(|| self.item_id(place));
            for input in ["arguments", "input"] {
                if let Some(Value::String(text)) = fields.get_mut(input) {
                    text.clear();
                }
            }
        }
        self.send("output_item.added", json!({"output_index": place, "item": head}));
        place
    }

    fn item_id(&self, place: usize) -> Value {
        format!("item_{}_{place}", self.number).into()
    }

    fn delta(&mut self, kind: &str, head: Value, mut event: Value) {
        let place = self.begin(head);
        event["output_index"] = place.into();
        event["item_id"] = self.item_id(place);
        self.send(&format!("{kind}.delta"), event);
    }

    fn argument_delta(&mut self, delta: &ArgumentDelta, custom: bool) {
        let (item, input, kind) = if custom {
            ("custom_tool_call", "input", "custom_tool_call_input")
        } else {
            ("function_call", "arguments", "function_call_arguments")
        };
        let mut head = json!({"type": item, "call_id": delta.call_id, "name": delta.tool.name(), input: ""});
        if let Some(namespace) = delta.tool.namespace() {
            head["namespace"] = namespace.into();
        }
        self.delta(kind, head, json!({"delta": delta.delta}));
    }

    fn item(&mut self, item: &ResponseItem) {
        let mut item = serde_json::to_value(item).unwrap_or_default();
        let place = self.begin(item.clone());
        self.open.remove(&key(&item));
        if let Some(fields) = item.as_object_mut() {
            fields.entry("id").or_insert_with(|| self.item_id(place));
        }
        self.send("output_item.done", json!({"output_index": place, "item": item}));
        let reasoning = self.output.last().filter(|last| last["type"] == "reasoning");
        if let (Some(id), Some(before)) =
            (item["id"].as_str(), reasoning.and_then(|last| last["id"].as_str()))
        {
            self.reasoned.push((id.to_owned(), before.to_owned()));
        }
        self.output.push(item);
    }

    fn complete(&mut self, completion: &Completion, usage: Option<TokenUsage>) {
        let usage = usage.map(|usage| {
            json!({
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cached_input_tokens,
                    "cache_write_tokens": usage.cache_write_input_tokens,
                },
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_output_tokens},
                "total_tokens": usage.total(),
            })
        });
        let (status, details) = match completion.stop {
            StopReason::Finished if self.raw_stop.is_some() => {
                ("incomplete", json!({"reason": self.raw_stop}))
            }
            StopReason::Finished => ("completed", Value::Null),
            StopReason::TokenLimit => ("incomplete", json!({"reason": "max_output_tokens"})),
            StopReason::ContentFilter => ("incomplete", json!({"reason": "content_filter"})),
            // The body ends in good order, but without a last event.
            _ => return,
        };
        self.response(status, json!({"status": status, "incomplete_details": details, "usage": usage}));
    }
}

fn key(item: &Value) -> String {
    format!("{} {}", item["type"], item["call_id"])
}

/// By way of text: from a `Value` with `arbitrary_precision`, serde cannot buffer an integer past 64 bits.
fn read<T: DeserializeOwned>(value: &Value) -> Checked<T> {
    let text = value.to_string();
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| error.to_string())
}
