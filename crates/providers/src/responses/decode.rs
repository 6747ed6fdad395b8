use std::collections::{HashSet, VecDeque};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolyard_extension_api::{
    ArgumentDelta, Completion, ModelErrorKind as Kind, ModelEvent, ResponseItem, StopReason, TokenUsage,
};

use crate::api::Decoder;
use crate::failure::Failure;
use crate::sink::{Sink, weight};
use crate::stated_cost::stated_cost;
use crate::surrogates::Joiner;

/// Fields are loosely typed, so that an event of unknown type is never an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    r#type: Value,
    delta: Value,
    item: Value,
    item_id: Value,
    output_index: Value,
    error: Value,
    /// Only Chat Completions has these.
    choices: Value,
    /// Left unparsed until the end, since it repeats every tool's schema.
    #[serde(borrow)]
    response: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Value,
    error: Value,
    incomplete_details: Value,
    usage: Value,
    output: Value,
}

/// A call that was announced and is not done yet.
struct OpenCall {
    item: ResponseItem,
    output_index: Value,
    joiner: Joiner,
}

impl OpenCall {
    /// Some servers give items no id of their own, and use the call's.
    fn has_id(&self, id: Option<&str>) -> bool {
        id.is_some_and(|id| {
            !id.is_empty() && (item_id(&self.item) == Some(id) || self.item.call_id() == Some(id))
        })
    }

    fn is_at(&self, output_index: &Value) -> bool {
        !output_index.is_null() && self.output_index == *output_index
    }
}

fn item_id(item: &ResponseItem) -> Option<&str> {
    item.extra()?.get("id")?.as_str()
}

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    open: VecDeque<OpenCall>,
    any_item_done: bool,
    /// The calls passed on, each with its index, as JSON.
    done_calls: HashSet<String>,
    /// Text that has come as deltas and not yet as a message.
    text: String,
    text_joiner: Joiner,
    reasoning_joiner: Joiner,
    /// The bytes that have been counted of items that are not done. Each item repeats its deltas.
    counted: usize,
}

impl Decoder for ResponsesDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Sink) -> Result<(), Failure> {
        if data == "[DONE]" {
            return Err(Failure::new(Kind::BrokenStream, "the stream ended without `response.completed`"));
        }
        let event: Event<'_> = match parse(data) {
            Err(_) if name == Some("ping") => return Ok(()),
            Err(_) if name == Some("error") => {
                let body = serde_json::from_str(data).unwrap_or_else(|_| Value::from(data));
                return Err(Failure::from_server(None, &body));
            }
            event => event?,
        };
        let delta = event.delta.as_str().unwrap_or_default();
        self.counted = self.counted.saturating_add(delta.len());
        match event.r#type.as_str().or(name).unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => {
                let more = out.join(&mut self.text_joiner, delta);
                self.add_text(&more, out);
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                let more = out.join(&mut self.reasoning_joiner, delta);
                out.show(ModelEvent::ReasoningDelta, more);
            }
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta" => {
                out.count(delta.len());
                let preview = self.argument_delta(&event, delta, out);
                out.events.extend(preview);
            }
            "response.output_item.added" => self.announce(event.item, event.output_index, out),
            "response.output_item.done" => self.finish(&event.item, &event.output_index, out),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                let mut response: Response =
                    event.response.map(|raw| parse(raw.get())).transpose()?.unwrap_or_default();
                if kind != "response.completed" && response.status != "failed" {
                    response.status = kind.trim_start_matches("response.").into();
                }
                self.end(&response, out)?;
            }
            kind if kind == "error"
                || name == Some("error")
                || (kind.is_empty() && !event.error.is_null()) =>
            {
                return Err(Failure::from_server(None, &parse(data)?));
            }
            kind if kind == "message_start" || event.choices.is_array() => return Err(another_api()),
            _ => out.count(delta.len()),
        }
        Ok(())
    }

    fn decode_whole(&mut self, body: &Value, out: &mut Sink) -> Result<(), Failure> {
        let response = Response::deserialize(body).map_err(|_| Failure::not_a_response())?;
        match response.status.as_str() {
            Some(status @ ("queued" | "in_progress" | "cancelled")) => {
                return Err(Failure::new(Kind::InvalidResponse, format!("its status is `{status}`")));
            }
            Some("failed") => {}
            _ if !response.output.is_array() => return Err(Failure::not_a_response()),
            _ => elements(&response.output).iter().for_each(|item| show(item, out)),
        }
        self.end(&response, out)
    }
}

impl ResponsesDecoder {
    fn add_text(&mut self, more: &str, out: &mut Sink) {
        self.text.push_str(more);
        out.show(ModelEvent::TextDelta, more);
    }

    fn take_text(&mut self, out: &mut Sink) -> String {
        let rest = self.text_joiner.rest().unwrap_or_default();
        self.add_text(rest, out);
        std::mem::take(&mut self.text)
    }

    fn announce(&mut self, json: Value, output_index: Value, out: &mut Sink) {
        let bytes = weight(&json) + weight(&output_index);
        let call = ResponseItem::deserialize(json).ok().filter(|item| item.call_kind().is_some());
        let last = self.open.back().filter(|last| last.is_at(&output_index));
        if last.is_some_and(|last| Some(&last.item) == call.as_ref()) {
            return;
        }
        out.count(bytes);
        self.counted = self.counted.saturating_add(bytes);
        if let Some(item) = call {
            out.count_item();
            self.open.push_back(OpenCall { item, output_index, joiner: Joiner::default() });
        }
    }

    fn argument_delta(&mut self, event: &Event<'_>, delta: &str, out: &mut Sink) -> Option<ModelEvent> {
        let place = (self.open.iter().rposition(|call| call.has_id(event.item_id.as_str())))
            .or_else(|| self.open.iter().rposition(|call| call.is_at(&event.output_index)))?;
        let OpenCall { item, joiner, .. } = self.open.get_mut(place)?;
        let more = Some(joiner.join(delta, &mut out.halves)).filter(|more| !more.is_empty())?;
        Some(ModelEvent::ArgumentDelta(ArgumentDelta::new(item.call_id()?, item.tool_name()?, more)))
    }

    fn position(&self, item: &ResponseItem) -> Option<usize> {
        self.open.iter().position(|call| call.has_id(item_id(item)) || call.has_id(item.call_id()))
    }

    fn finish(&mut self, json: &Value, output_index: &Value, out: &mut Sink) {
        // Whatever is passed on comes back in the next request, where only objects are allowed.
        let Some(item) = ResponseItem::deserialize(json).ok().filter(|item| item.extra().is_some()) else {
            return;
        };
        self.any_item_done = true;
        let mut was_open = false;
        if matches!(item, ResponseItem::Message(_)) {
            self.take_text(out);
        } else if item.call_kind().is_some() {
            // Ids can change between `added` and `done`, and no call may be passed on twice.
            let by_index = || self.open.iter().position(|call| call.is_at(output_index));
            let announced = self.position(&item).or_else(by_index);
            let is_new = self.done_calls.insert(json!([output_index, item]).to_string());
            let has_id = item.call_id().is_some_and(|id| !id.is_empty());
            if !is_new && has_id && announced.is_none() {
                return;
            }
            was_open = self.open.remove(announced.unwrap_or(0)).is_some();
        }
        if !was_open {
            out.count_item();
        }
        let bytes = weight(json) + weight(output_index);
        out.count(bytes.saturating_sub(self.counted));
        self.counted = self.counted.saturating_sub(bytes);
        out.pass_on(item);
    }

    fn end(&mut self, response: &Response, out: &mut Sink) -> Result<(), Failure> {
        if response.status == "failed" {
            let unexplained = json!("it gave no reason");
            let error = if response.error.is_null() { &unexplained } else { &response.error };
            return Err(Failure::from_server(None, error));
        }
        let stop = if response.incomplete_details["reason"] == "content_filter" {
            StopReason::ContentFilter
        } else if response.status == "incomplete" {
            StopReason::TokenLimit
        } else {
            StopReason::Finished
        };
        self.finish_the_rest(response, stop, out)?;
        let mut completion = Completion::new(stop);
        completion.usage = usage(&response.usage);
        out.push(ModelEvent::Completed(completion));
        Ok(())
    }

    /// Passes on what the server never closed with `output_item.done`, but no call that a filter has stopped.
    fn finish_the_rest(
        &mut self,
        response: &Response,
        stop: StopReason,
        out: &mut Sink,
    ) -> Result<(), Failure> {
        let filtered = stop == StopReason::ContentFilter;
        let none_done = !self.any_item_done;
        let no_call_done = self.done_calls.is_empty();
        if no_call_done || !self.open.is_empty() {
            for json in elements(&response.output) {
                let Ok(item) = ResponseItem::deserialize(json) else { continue };
                let is_missing = match item.call_kind() {
                    Some(_) => !filtered && (no_call_done || self.position(&item).is_some()),
                    None => none_done,
                };
                if is_missing {
                    self.finish(json, &Value::Null, out);
                    out.check()?;
                }
            }
        }
        let text = self.take_text(out);
        if !text.is_empty() {
            out.pass_on(ResponseItem::assistant(text));
        }
        for OpenCall { mut item, .. } in self.open.drain(..).filter(|_| !filtered) {
            if let Some(extra) = item.extra_mut() {
                extra.insert("status".into(), "incomplete".into());
            }
            out.pass_on(item);
        }
        Ok(())
    }
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The deltas that a stream would have had for an item.
fn show(item: &Value, out: &mut Sink) {
    let delta = match item["type"].as_str() {
        Some("message") => ModelEvent::TextDelta,
        Some("reasoning") => ModelEvent::ReasoningDelta,
        _ => return,
    };
    for part in elements(&item["summary"]).iter().chain(elements(&item["content"])) {
        out.show(delta, part["text"].as_str().or(part["refusal"].as_str()).unwrap_or_default());
    }
}

fn usage(usage: &Value) -> Option<TokenUsage> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64);
    let mut tokens = TokenUsage::new(count("/input_tokens")?, count("/output_tokens").unwrap_or(0));
    tokens.cached_input_tokens = count("/input_tokens_details/cached_tokens").unwrap_or(0);
    tokens.cache_write_input_tokens = count("/input_tokens_details/cache_write_tokens").unwrap_or(0);
    tokens.cost = stated_cost(usage);
    tokens.reasoning_output_tokens = count("/output_tokens_details/reasoning_tokens").unwrap_or(0);
    Some(tokens)
}

fn another_api() -> Failure {
    Failure::new(Kind::InvalidResponse, "an event is not one of the Responses API; check wire_api")
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json)
        .map_err(|error| if error.is_data() { another_api() } else { Failure::malformed(&error) })
}
