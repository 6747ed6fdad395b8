use serde_json::Value;
use toolyard_extension_api::{
    Completion, ModelErrorKind as Kind, ModelEvent, ResponseItem, StopReason, TokenUsage,
};

use super::calls::{Calls, Piece};
use super::reasoning::Reasoning;
use super::{list, text};
use crate::api::Decoder;
use crate::failure::Failure;

#[derive(Default)]
pub(super) struct ChatDecoder {
    reasoning: Reasoning,
    /// Text that has come as deltas and not yet as a message.
    text: String,
    calls: Calls,
    any_choice: bool,
    stop: Option<StopReason>,
    usage: Option<TokenUsage>,
}

impl Decoder for ChatDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
        if data == "[DONE]" {
            if !self.any_choice {
                return Err(Failure::new(Kind::BrokenStream, "the stream ended without any choice"));
            }
            self.complete(out);
            return Ok(());
        }
        match serde_json::from_str::<Value>(data) {
            Ok(event) if name == Some("error") => Err(Failure::from_server(None, &event)),
            Ok(event) => list(&event).iter().try_for_each(|chunk| self.chunk(chunk, out)),
            Err(_) if name == Some("error") => Err(Failure::from_server(None, &data.into())),
            Err(_) if name.is_some_and(|name| name != "message") => Ok(()),
            Err(error) if error.is_eof() => Err(Failure::new(Kind::BrokenStream, "an event was cut short")),
            Err(error) => {
                Err(Failure::new(Kind::InvalidResponse, format!("an event is not valid JSON: {error}")))
            }
        }
    }

    fn finish(&mut self, out: &mut Vec<ModelEvent>) {
        if self.stop.is_some() {
            self.complete(out);
        } else {
            let whole = self.calls.take_whole();
            self.pass_on(whole, out);
        }
    }
}

impl ChatDecoder {
    fn chunk(&mut self, chunk: &Value, out: &mut Vec<ModelEvent>) -> Result<(), Failure> {
        check(chunk)?;
        // Only one choice is asked for, but some gateways give text and calls an index each.
        for choice in list(&chunk["choices"]) {
            check(choice)?;
            // A gateway that cannot stream sends a whole message. After deltas, it would only repeat them.
            let whole = !self.any_choice && !choice["delta"].is_object();
            self.any_choice = true;
            self.delta(&choice[if whole { "message" } else { "delta" }], out);
            self.usage = usage(&choice["usage"]).or(self.usage);
            if let Some(reason) = text(&choice["finish_reason"]) {
                let stop = stop_reason(reason)?;
                // A later `stop` does not undo a cut.
                self.stop = self.stop.filter(|stop| *stop != StopReason::Finished).or(Some(stop));
                let whole = self.calls.take_whole();
                self.pass_on(whole, out);
            }
        }
        self.usage = usage(&chunk["usage"]).or_else(|| usage(&chunk["x_groq"]["usage"])).or(self.usage);
        Ok(())
    }

    fn delta(&mut self, delta: &Value, out: &mut Vec<ModelEvent>) {
        out.extend(self.reasoning.add(delta).map(ModelEvent::ReasoningDelta));
        // Mistral's content is a list of parts when the model thinks.
        let parts = list(&delta["content"]);
        let thoughts = parts.iter().flat_map(|part| list(&part["thinking"]));
        out.extend(
            thoughts
                .filter_map(|part| text(&part["text"]))
                .map(|text| ModelEvent::ReasoningDelta(text.into())),
        );
        let texts =
            [&delta["content"], &delta["refusal"]].into_iter().chain(parts.iter().map(|part| &part["text"]));
        for more in texts.filter_map(text) {
            self.text.push_str(more);
            out.push(ModelEvent::TextDelta(more.into()));
        }
        let calls = Some(list(&delta["tool_calls"])).filter(|calls| !calls.is_empty());
        for call in calls.unwrap_or(list(&delta["function_call"])) {
            let preview = self.calls.add(&Piece::of(call));
            let followed = self.calls.take_followed();
            self.pass_on(followed, out);
            out.extend(preview.map(ModelEvent::ArgumentDelta));
        }
    }

    /// Passes calls on, after the reasoning and the text that led to them.
    fn pass_on(&mut self, calls: Vec<ResponseItem>, out: &mut Vec<ModelEvent>) {
        if !calls.is_empty() {
            out.extend(self.take_words().chain(calls).map(ModelEvent::Item));
        }
    }

    fn take_words(&mut self) -> impl Iterator<Item = ResponseItem> + use<> {
        let text = Some(std::mem::take(&mut self.text)).filter(|text| !text.is_empty());
        self.reasoning.take().into_iter().chain(text.map(ResponseItem::assistant))
    }

    fn complete(&mut self, out: &mut Vec<ModelEvent>) {
        let mut completion = Completion::new(self.stop.unwrap_or(StopReason::Finished));
        completion.usage = self.usage;
        let calls = self.calls.take_rest(completion.stop != StopReason::Finished);
        out.extend(self.take_words().chain(calls).map(ModelEvent::Item));
        out.push(ModelEvent::Completed(completion));
    }
}

/// Fails if a chunk or a choice reports an error, or belongs to another API.
fn check(value: &Value) -> Result<(), Failure> {
    let kind = value["type"].as_str().unwrap_or_default();
    let error = &value["error"];
    if error.as_object().is_some_and(|fields| !fields.is_empty())
        || text(error).is_some()
        || value["object"] == "error"
        || kind == "error"
    {
        Err(Failure::from_server(None, value))
    } else if kind == "message_start" || kind.starts_with("response.") {
        Err(Failure::new(Kind::InvalidResponse, "an event is not one of Chat Completions; check wire_api"))
    } else {
        Ok(())
    }
}

/// Calls run because they are there, so `stop` and `tool_calls` mean the same.
fn stop_reason(reason: &str) -> Result<StopReason, Failure> {
    match reason.to_ascii_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            Ok(StopReason::TokenLimit)
        }
        "content_filter" | "safety" | "sensitive" | "refusal" => Ok(StopReason::ContentFilter),
        "error" | "network_error" | "abort" | "insufficient_system_resource" => {
            Err(Failure::new(Kind::Server, format!("it stopped with the reason `{reason}`")))
        }
        _ => Ok(StopReason::Finished),
    }
}

fn usage(usage: &Value) -> Option<TokenUsage> {
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64);
    let input = count("/prompt_tokens")?;
    // Some servers count reasoning in the total only.
    let beyond_input = count("/total_tokens").unwrap_or(0).saturating_sub(input);
    let mut tokens = TokenUsage::new(input, count("/completion_tokens").unwrap_or(0).max(beyond_input));
    let cached = ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    tokens.cached_input_tokens = cached.into_iter().find_map(count).unwrap_or(0);
    tokens.reasoning_output_tokens = count("/completion_tokens_details/reasoning_tokens").unwrap_or(0);
    (tokens.total() > 0).then_some(tokens)
}
