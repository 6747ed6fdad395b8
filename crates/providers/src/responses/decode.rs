use std::collections::{HashSet, VecDeque};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolyard_extension_api::{
    ArgumentDelta, Completion, ModelErrorKind as Kind, ModelEvent, ResponseItem, StopReason, TokenUsage,
};

use crate::api::Decoder;
use crate::failure::Failure;

/// Fields are loosely typed, so that an event of unknown type is never an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    r#type: Value,
    delta: Value,
    item: Option<ResponseItem>,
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
struct Response<'a> {
    status: Value,
    error: Value,
    incomplete_details: Value,
    usage: Value,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
}

/// A call that was announced and is not done yet.
struct OpenCall {
    item: ResponseItem,
    output_index: Value,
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
}

impl Decoder for ResponsesDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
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
        let delta = event.delta.as_str().filter(|delta| !delta.is_empty()).map(str::to_owned);
        match event.r#type.as_str().or(name).unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.text.extend(delta.as_deref());
                out.extend(delta.map(ModelEvent::TextDelta));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                out.extend(delta.map(ModelEvent::ReasoningDelta));
            }
            "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta" => {
                out.extend(delta.and_then(|delta| self.argument_delta(&event, delta)));
            }
            "response.output_item.added" => {
                let call = event.item.filter(|item| item.call_kind().is_some());
                let call = call.filter(|item| {
                    !self
                        .open
                        .back()
                        .is_some_and(|last| last.is_at(&event.output_index) && last.item == *item)
                });
                self.open.extend(call.map(|item| OpenCall { item, output_index: event.output_index }));
            }
            "response.output_item.done" => {
                out.extend(event.item.and_then(|item| self.finish(item, &event.output_index)));
            }
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                let response = event.response.map(|raw| parse(raw.get())).transpose()?.unwrap_or_default();
                self.end(kind, &response, out)?;
            }
            kind if kind == "error" || (kind.is_empty() && !event.error.is_null()) => {
                return Err(Failure::from_server(None, &parse(data)?));
            }
            kind if kind == "message_start" || event.choices.is_array() => return Err(another_api()),
            _ => {}
        }
        Ok(())
    }
}

impl ResponsesDecoder {
    fn argument_delta(&self, event: &Event<'_>, delta: String) -> Option<ModelEvent> {
        let newest_first = || self.open.iter().rev();
        let call = (newest_first().find(|call| call.has_id(event.item_id.as_str())))
            .or_else(|| newest_first().find(|call| call.is_at(&event.output_index)))?;
        Some(ModelEvent::ArgumentDelta(ArgumentDelta::new(
            call.item.call_id()?,
            call.item.tool_name()?,
            delta,
        )))
    }

    fn position(&self, item: &ResponseItem) -> Option<usize> {
        self.open.iter().position(|call| call.has_id(item_id(item)) || call.has_id(item.call_id()))
    }

    fn finish(&mut self, item: ResponseItem, output_index: &Value) -> Option<ModelEvent> {
        // An item with a key twice parses as unknown. Sent back, it would be a call without an output.
        let item = match item {
            ResponseItem::Other(json) => ResponseItem::deserialize(json).ok()?,
            known => known,
        };
        // Whatever is passed on comes back in the next request, where only objects are allowed.
        item.extra()?;
        self.any_item_done = true;
        if matches!(item, ResponseItem::Message(_)) {
            self.text.clear();
        } else if item.call_kind().is_some() {
            // Ids can change between `added` and `done`, and no call may be passed on twice.
            let by_index = || self.open.iter().position(|call| call.is_at(output_index));
            let announced = self.position(&item).or_else(by_index);
            let is_new = self.done_calls.insert(json!([output_index, item]).to_string());
            let has_id = item.call_id().is_some_and(|id| !id.is_empty());
            if !is_new && has_id && announced.is_none() {
                return None;
            }
            self.open.remove(announced.unwrap_or(0));
        }
        Some(ModelEvent::Item(item))
    }

    fn end(&mut self, kind: &str, response: &Response<'_>, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
        if kind == "response.failed" || response.status == "failed" {
            let unexplained = json!("it gave no reason");
            let error = if response.error.is_null() { &unexplained } else { &response.error };
            return Err(Failure::from_server(None, error));
        }
        self.finish_the_rest(response, out)?;
        let stop = if response.incomplete_details["reason"] == "content_filter" {
            StopReason::ContentFilter
        } else if kind == "response.incomplete" || response.status == "incomplete" {
            StopReason::TokenLimit
        } else {
            StopReason::Finished
        };
        let mut completion = Completion::new(stop);
        completion.usage = usage(&response.usage);
        out.push(ModelEvent::Completed(completion));
        Ok(())
    }

    /// Passes on what the server never closed with `output_item.done`.
    fn finish_the_rest(&mut self, response: &Response<'_>, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
        let none_done = !self.any_item_done;
        let no_call_done = self.done_calls.is_empty();
        if let Some(output) = response.output.filter(|_| no_call_done || !self.open.is_empty()) {
            for item in parse::<Vec<ResponseItem>>(output.get())? {
                if none_done || (no_call_done && item.call_kind().is_some()) || self.position(&item).is_some()
                {
                    out.extend(self.finish(item, &Value::Null));
                }
            }
        }
        if !self.text.is_empty() {
            out.push(ModelEvent::Item(ResponseItem::assistant(std::mem::take(&mut self.text))));
        }
        for OpenCall { mut item, .. } in self.open.drain(..) {
            if let Some(extra) = item.extra_mut() {
                extra.insert("status".into(), "incomplete".into());
            }
            out.push(ModelEvent::Item(item));
        }
        Ok(())
    }
}

fn usage(usage: &Value) -> Option<TokenUsage> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64);
    let mut tokens = TokenUsage::new(count("/input_tokens")?, count("/output_tokens").unwrap_or(0));
    tokens.cached_input_tokens = count("/input_tokens_details/cached_tokens").unwrap_or(0);
    tokens.reasoning_output_tokens = count("/output_tokens_details/reasoning_tokens").unwrap_or(0);
    Some(tokens)
}

fn another_api() -> Failure {
    Failure::new(Kind::InvalidResponse, "an event is not one of the Responses API; check wire_api")
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| match error.classify() {
        serde_json::error::Category::Eof => Failure::new(Kind::BrokenStream, "an event was cut short"),
        serde_json::error::Category::Data => another_api(),
        _ => Failure::new(Kind::InvalidResponse, format!("an event is not valid JSON: {error}")),
    })
}
