use std::collections::HashMap;
use std::mem;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{
    Completion, Diagnostic, ModelErrorKind as Kind, ModelEvent, ResponseItem, StopReason,
};

use super::block::Block;
use super::usage::Usage;
use crate::api::Decoder;
use crate::failure::Failure;
use crate::sink::Sink;

const REFUSAL: &str = "refusal";
const FOREIGN_BLOCK: &str = "a content block is an item of the Responses API, and is dropped; check wire_api";
const PAUSED: &str = "the server paused the turn while it ran tools of its own; send a message to continue";

/// Passes no item on before the stop reason, which may forbid its calls or void the whole response.
#[derive(Default)]
pub(super) struct MessagesDecoder {
    /// In the order in which they started.
    blocks: Vec<Block>,
    /// The place of the newest block at each of the server's indexes.
    places: HashMap<u64, usize>,
    stop_reason: Option<String>,
    stop_details: Value,
    dropped_thinking: Option<String>,
    usage: Usage,
}

impl Decoder for MessagesDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Sink) -> Result<(), Failure> {
        if data == "[DONE]" {
            if self.stop_reason.is_none() {
                return Err(Failure::new(Kind::BrokenStream, "the stream ended without `message_stop`"));
            }
            self.end(out);
            return Ok(());
        }
        let event = match serde_json::from_str::<Value>(data) {
            Ok(event) => event,
            Err(_) if name == Some("ping") => return Ok(()),
            Err(_) if name == Some("error") => return Err(Failure::from_server(None, &data.into())),
            Err(error) => return Err(Failure::malformed(&error)),
        };
        let index = event["index"].as_u64();
        match event["type"].as_str().or(name).unwrap_or_default() {
            "message_start" => self.start_message(&event["message"], out)?,
            "content_block_start" => self.start(index, &event["content_block"], out),
            "content_block_delta" => self.extend(index, &event["delta"], out)?,
            "content_block_stop" => self.close(index),
            "message_delta" => self.note(&event, &event["delta"])?,
            "message_stop" => self.end(out),
            kind if kind == "error" || name == Some("error") || !event["error"].is_null() => {
                return Err(Failure::from_server(None, &event));
            }
            kind if kind.starts_with("response.") || event["choices"].is_array() => {
                let detail = "an event is not one of the Messages API; check wire_api";
                return Err(Failure::new(Kind::InvalidResponse, detail));
            }
            _ => {}
        }
        Ok(())
    }

    fn decode_whole(&mut self, body: &Value, out: &mut Sink) -> Result<(), Failure> {
        if !body["content"].is_array() {
            return Err(Failure::not_a_response());
        }
        self.start_message(body, out)?;
        self.end(out);
        Ok(())
    }

    /// With a stop reason the response is whole, even without `message_stop`.
    fn finish(&mut self, out: &mut Sink) {
        if self.stop_reason.is_some() {
            self.end(out);
        }
    }
}

impl MessagesDecoder {
    fn start_message(&mut self, message: &Value, out: &mut Sink) -> Result<(), Failure> {
        self.note(message, message)?;
        // A repeated opening event must not repeat the calls in it.
        if self.blocks.is_empty() {
            for block in message["content"].as_array().into_iter().flatten() {
                self.start(None, block, out);
                self.close(None);
                out.check()?;
            }
        }
        Ok(())
    }

    /// In `message_delta`, the fields about the stop are one level below the others.
    fn note(&mut self, fields: &Value, stop: &Value) -> Result<(), Failure> {
        match stop["stop_reason"].as_str() {
            Some("schema_enforcement_failed") => return Err(Failure::unmet_schema()),
            Some("server_timeout") => return Err(Failure::new(Kind::Server, "it ran out of time")),
            Some(reason) if !reason.is_empty() && self.stop_reason.as_deref() != Some(REFUSAL) => {
                self.stop_reason = Some(reason.to_owned());
                self.stop_details = stop["stop_details"].clone();
            }
            _ => {}
        }
        if let Some(changes) = fields["input_transformations"].as_array() {
            let dropped = changes.iter().find(|change| change["type"] == "thinking_dropped");
            self.dropped_thinking =
                dropped.map(|change| change["reason"].as_str().unwrap_or("no reason").into());
        }
        self.usage.update(&fields["usage"]);
        Ok(())
    }

    /// Without an index, the newest.
    fn block(&mut self, index: Option<u64>) -> Option<&mut Block> {
        let place =
            index.map_or(self.blocks.len().checked_sub(1), |index| self.places.get(&index).copied())?;
        self.blocks.get_mut(place)
    }

    fn start(&mut self, index: Option<u64>, fields: &Value, out: &mut Sink) {
        let Some(fields) = fields.as_object() else { return };
        if let Some(earlier) = self.block(index).filter(|block| !block.closed) {
            let id = earlier.field("id");
            if !id.is_empty() && fields.get("id").is_some_and(|again| again == id) {
                return;
            }
            earlier.closed = true;
        }
        let follows_text = self.blocks.last().is_some_and(|last| !last.field("text").is_empty());
        out.holds_message |= follows_text && fields.get("type").is_none_or(|kind| kind != "text");
        self.places.extend(index.map(|index| (index, self.blocks.len())));
        self.blocks.push(Block::start(fields.clone(), out));
    }

    fn extend(&mut self, index: Option<u64>, delta: &Value, out: &mut Sink) -> Result<(), Failure> {
        let kind = ["text", "thinking"].into_iter().find(|kind| delta[kind].is_string());
        match (self.block(index), kind) {
            // Text and thinking need no opening event.
            (block, Some(kind))
                if block.as_ref().is_none_or(|block| block.closed || block.kind() != kind) =>
            {
                self.start(index, &json!({"type": kind, kind: ""}), out);
            }
            (block, _)
                if block.as_ref().is_none_or(|block| block.closed && block.kind() != "tool_use")
                    && delta["partial_json"].as_str().is_some_and(|json| !json.trim().is_empty()) =>
            {
                return Err(Failure::new(Kind::InvalidResponse, "input came for a call that is not open"));
            }
            _ => {}
        }
        if let Some(block) = self.block(index) {
            block.extend(delta, out);
        }
        Ok(())
    }

    fn close(&mut self, index: Option<u64>) {
        if let Some(block) = self.block(index) {
            block.closed = true;
        }
    }

    fn end(&mut self, out: &mut Sink) {
        let reason = self.stop_reason.take();
        let stop = match reason.as_deref() {
            // What came before the window filled is valid, and its usage leads to compaction.
            Some("max_tokens" | "model_context_window_exceeded") => StopReason::TokenLimit,
            Some(REFUSAL) => StopReason::ContentFilter,
            _ => StopReason::Finished,
        };
        pass_on(mem::take(&mut self.blocks), stop, out);
        let dropped =
            self.dropped_thinking.take().map(|why| format!("the server left out earlier thinking ({why})"));
        let stopped = match reason.as_deref() {
            Some("pause_turn") => Some(PAUSED.to_owned()),
            Some(REFUSAL) => explanation(&self.stop_details),
            _ => None,
        };
        out.events
            .extend(dropped.into_iter().chain(stopped).map(Diagnostic::warning).map(ModelEvent::Diagnostic));
        let mut completion = Completion::new(stop);
        completion.usage = self.usage.tokens();
        completion.announces_calls = reason.as_deref() == Some("tool_use");
        out.push(ModelEvent::Completed(completion));
    }
}

fn pass_on(mut blocks: Vec<Block>, stop: StopReason, out: &mut Sink) {
    blocks.iter_mut().for_each(|block| block.end_text(out));
    // Text blocks in a row make one message: citations split a sentence into several.
    let mut text = String::new();
    let pass_on_text = |text: &mut String, out: &mut Sink| {
        if !text.is_empty() {
            out.pass_on(ResponseItem::assistant(mem::take(text)));
        }
    };
    let count = blocks.len();
    for (place, block) in blocks.into_iter().enumerate() {
        match block.kind() {
            "text" => text.push_str(block.field("text")),
            "tool_use" if stop == StopReason::ContentFilter => {}
            _ => {
                pass_on_text(&mut text, out);
                let cut_off = stop != StopReason::Finished && (place + 1 == count || !block.closed);
                match block.into_item(cut_off) {
                    // A log would give it back as that item, and so perhaps as a call that was never made.
                    ResponseItem::Other(json)
                        if !matches!(ResponseItem::deserialize(&json), Ok(ResponseItem::Other(_))) =>
                    {
                        out.push(ModelEvent::Diagnostic(Diagnostic::warning(FOREIGN_BLOCK)));
                    }
                    item => out.pass_on(item),
                }
            }
        }
    }
    pass_on_text(&mut text, out);
}

/// Why a response was refused, if its `stop_details` say.
fn explanation(details: &Value) -> Option<String> {
    let category = details["category"].as_str().map(|category| format!(" as `{category}`"));
    let words = details["explanation"].as_str().map(|words| format!(": {words}"));
    let why: String = category.into_iter().chain(words).collect();
    (!why.is_empty()).then(|| format!("the provider refused the response{why}"))
}
