use std::collections::{BTreeMap, HashMap};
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

const FOREIGN_BLOCK: &str = "a content block is an item of the Responses API, and is dropped; check wire_api";
const PAUSED: &str = "the server paused the turn while it ran tools of its own; send a message to continue";

#[derive(Default)]
pub(super) struct MessagesDecoder {
    /// Blocks not yet passed on, numbered as they started. They leave in that order, however they close.
    blocks: BTreeMap<usize, Block>,
    started: usize,
    /// The number of the newest block at each of the server's indexes.
    numbers: HashMap<u64, usize>,
    /// Text blocks in a row make one message: citations split a sentence into several.
    text: String,
    stop_reason: Option<String>,
    usage: Usage,
}

impl Decoder for MessagesDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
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
            Err(error) if error.is_eof() => {
                return Err(Failure::new(Kind::BrokenStream, "an event was cut short"));
            }
            Err(error) => {
                return Err(Failure::new(
                    Kind::InvalidResponse,
                    format!("an event is not valid JSON: {error}"),
                ));
            }
        };
        let index = event["index"].as_u64();
        match event["type"].as_str().or(name).unwrap_or_default() {
            "message_start" => self.start_message(&event["message"], out),
            "content_block_start" => self.start(index, &event["content_block"], out),
            "content_block_delta" => self.extend(index, &event["delta"], out)?,
            "content_block_stop" => self.close(index),
            "message_delta" => self.note(&event["delta"], &event["usage"]),
            "message_stop" => {
                self.end(out);
                return Ok(());
            }
            kind if kind == "error" || name == Some("error") || !event["error"].is_null() => {
                return Err(Failure::from_server(None, &event));
            }
            kind if kind.starts_with("response.") || event["choices"].is_array() => {
                let detail = "an event is not one of the Messages API; check wire_api";
                return Err(Failure::new(Kind::InvalidResponse, detail));
            }
            _ => {}
        }
        while let Some(block) = self.take_ready() {
            self.pass_on(block, false, out);
        }
        // Text need not wait for the end of a long call.
        if self.blocks.first_key_value().is_some_and(|(_, block)| block.kind() != "text") {
            self.pass_on_text(out);
        }
        Ok(())
    }

    /// With a stop reason the response is whole, even without `message_stop`.
    fn finish(&mut self, out: &mut Vec<ModelEvent>) {
        if self.stop_reason.is_some() {
            self.end(out);
        }
    }
}

impl MessagesDecoder {
    fn start_message(&mut self, message: &Value, out: &mut Vec<ModelEvent>) {
        self.note(message, &message["usage"]);
        // A repeated opening event must not repeat the calls in it.
        if self.started == 0 {
            for block in message["content"].as_array().into_iter().flatten() {
                self.start(None, block, out);
                self.close(None);
            }
        }
    }

    fn note(&mut self, message: &Value, usage: &Value) {
        if let Some(reason) = message["stop_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.stop_reason = Some(reason.to_owned());
        }
        self.usage.update(usage);
    }

    /// Without an index, the newest.
    fn block(&mut self, index: Option<u64>) -> Option<&mut Block> {
        let number = index.map_or(self.started.checked_sub(1), |index| self.numbers.get(&index).copied())?;
        self.blocks.get_mut(&number)
    }

    fn start(&mut self, index: Option<u64>, fields: &Value, out: &mut Vec<ModelEvent>) {
        let Some(fields) = fields.as_object() else { return };
        if let Some(earlier) = self.block(index).filter(|block| !block.closed) {
            let id = earlier.field("id");
            if !id.is_empty() && fields.get("id").is_some_and(|again| again == id) {
                return;
            }
            earlier.closed = true;
        }
        self.numbers.extend(index.map(|index| (index, self.started)));
        self.blocks.insert(self.started, Block::start(fields.clone(), out));
        self.started += 1;
    }

    fn extend(
        &mut self,
        index: Option<u64>,
        delta: &Value,
        out: &mut Vec<ModelEvent>,
    ) -> Result<(), Failure> {
        let kind = ["text", "thinking"].into_iter().find(|kind| delta[kind].is_string());
        match (self.block(index), kind) {
            // Text and thinking need no opening event.
            (block, Some(kind)) if block.as_ref().is_none_or(|block| block.kind() != kind) => {
                self.start(index, &json!({"type": kind, kind: ""}), out);
            }
            (None, _) if delta["partial_json"].as_str().is_some_and(|json| !json.trim().is_empty()) => {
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

    fn take_ready(&mut self) -> Option<Block> {
        let is_last = self.blocks.len() == 1;
        let first = self.blocks.first_entry()?;
        (first.get().closed && !(is_last && first.get().is_doubtful())).then(|| first.remove())
    }

    fn pass_on(&mut self, block: Block, cut_off: bool, out: &mut Vec<ModelEvent>) {
        if block.kind() == "text" {
            self.text.push_str(block.field("text"));
        } else {
            self.pass_on_text(out);
            out.push(match block.into_item(cut_off) {
                // A log would give it back as that item, and so perhaps as a call that was never made.
                ResponseItem::Other(json)
                    if !matches!(ResponseItem::deserialize(&json), Ok(ResponseItem::Other(_))) =>
                {
                    ModelEvent::Diagnostic(Diagnostic::warning(FOREIGN_BLOCK))
                }
                item => ModelEvent::Item(item),
            });
        }
    }

    fn pass_on_text(&mut self, out: &mut Vec<ModelEvent>) {
        if !self.text.is_empty() {
            out.push(ModelEvent::Item(ResponseItem::assistant(mem::take(&mut self.text))));
        }
    }

    fn end(&mut self, out: &mut Vec<ModelEvent>) {
        let reason = self.stop_reason.take();
        let stop = match reason.as_deref() {
            // What came before the window filled is valid, and its usage leads to compaction.
            Some("max_tokens" | "model_context_window_exceeded") => StopReason::TokenLimit,
            Some("refusal") => StopReason::ContentFilter,
            _ => StopReason::Finished,
        };
        while let Some((_, block)) = self.blocks.pop_first() {
            let cut_off = stop != StopReason::Finished && (self.blocks.is_empty() || !block.closed);
            self.pass_on(block, cut_off, out);
        }
        self.pass_on_text(out);
        if reason.as_deref() == Some("pause_turn") {
            out.push(ModelEvent::Diagnostic(Diagnostic::warning(PAUSED)));
        }
        let mut completion = Completion::new(stop);
        completion.usage = self.usage.tokens();
        out.push(ModelEvent::Completed(completion));
    }
}
