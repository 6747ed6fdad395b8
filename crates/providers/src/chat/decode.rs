use serde_json::{Map, Value};
use toolyard_extension_api::{
    Completion, ModelErrorKind as Kind, ModelEvent, ResponseItem, StopReason, TokenUsage,
};

use super::calls::{Calls, Piece};
use super::fields::{list, text};
use super::reasoning::Reasoning;
use crate::api::Decoder;
use crate::classify::is_error;
use crate::failure::Failure;
use crate::sink::Sink;
use crate::stated_cost::stated_cost;
use crate::surrogates::Joiner;

#[derive(Default)]
pub(super) struct ChatDecoder {
    reasoning: Reasoning,
    thought_joiner: Joiner,
    /// Text that has come as deltas and not yet as a message.
    text: String,
    text_joiner: Joiner,
    calls: Calls,
    any_choice: bool,
    stop: Option<StopReason>,
    announces_calls: bool,
    usage: Option<TokenUsage>,
}

impl Decoder for ChatDecoder {
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Sink) -> Result<(), Failure> {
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
            Err(error) => Err(Failure::malformed(&error)),
        }
    }

    fn decode_whole(&mut self, body: &Value, out: &mut Sink) -> Result<(), Failure> {
        self.chunk(body, out)?;
        if self.stop.is_none() && !body["choices"][0]["message"].is_object() {
            return Err(Failure::not_a_response());
        }
        self.complete(out);
        Ok(())
    }

    fn finish(&mut self, out: &mut Sink) {
        if self.stop.is_some() {
            self.complete(out);
        } else {
            let whole = self.calls.take_whole();
            self.pass_on(whole, out);
        }
    }
}

impl ChatDecoder {
    fn chunk(&mut self, chunk: &Value, out: &mut Sink) -> Result<(), Failure> {
        check(chunk)?;
        // Only one choice is asked for, but some gateways give text and calls an index each.
        let choices = list(&chunk["choices"]);
        // First, so that no call leaves with the chunk that forbids it.
        let mut stopped = false;
        for choice in choices {
            check(choice)?;
            stopped |= self.note_stop(choice)?;
        }
        let (is_first, mut whole_calls) = (!self.any_choice, 0);
        for choice in choices {
            self.any_choice = true;
            // A server that cannot stream sends a whole message. After deltas, it would only repeat them.
            let whole = is_first
                && choice["message"].is_object()
                && choice["delta"].as_object().is_none_or(Map::is_empty);
            let delta = &choice[if whole { "message" } else { "delta" }];
            self.words(delta, out);
            let calls = Some(list(&delta["tool_calls"])).filter(|calls| !calls.is_empty());
            for call in calls.unwrap_or(list(&delta["function_call"])) {
                let piece = if whole { Piece::of(call).at(whole_calls) } else { Piece::of(call) };
                whole_calls += 1;
                self.call(&piece, out);
                out.check()?;
            }
            self.usage = usage(&choice["usage"]).or(self.usage);
        }
        if stopped {
            let whole = self.calls.take_whole();
            self.pass_on(whole, out);
        }
        self.usage = usage(&chunk["usage"]).or_else(|| usage(&chunk["x_groq"]["usage"])).or(self.usage);
        Ok(())
    }

    /// Whether the choice has a finish reason. OpenRouter adds the provider's own, which may say more.
    fn note_stop(&mut self, choice: &Value) -> Result<bool, Failure> {
        let Some(reason) = text(&choice["finish_reason"]) else { return Ok(false) };
        self.announces_calls |= reason == "tool_calls";
        for reason in text(&choice["native_finish_reason"]).into_iter().chain([reason]) {
            let stop = stop_reason(reason)?;
            // A later `stop` does not undo a cut, and nothing undoes a filter.
            if self.stop.is_none_or(|earlier| earlier == StopReason::Finished)
                || stop == StopReason::ContentFilter
            {
                self.stop = Some(stop);
            }
        }
        Ok(true)
    }

    fn words(&mut self, delta: &Value, out: &mut Sink) {
        self.reasoning.add(delta, out);
        // Mistral's content is a list of parts when the model thinks.
        let parts = list(&delta["content"]);
        let thoughts = parts.iter().flat_map(|part| list(&part["thinking"]));
        for piece in thoughts.filter_map(|part| text(&part["text"])) {
            let more = out.join(&mut self.thought_joiner, piece);
            out.show(ModelEvent::ReasoningDelta, more);
        }
        let texts =
            [&delta["content"], &delta["refusal"]].into_iter().chain(parts.iter().map(|part| &part["text"]));
        for piece in texts.filter_map(text) {
            let more = out.join(&mut self.text_joiner, piece);
            self.add_text(&more, out);
        }
    }

    fn add_text(&mut self, more: &str, out: &mut Sink) {
        self.text.push_str(more);
        out.show(ModelEvent::TextDelta, more);
    }

    fn call(&mut self, piece: &Piece<'_>, out: &mut Sink) {
        let preview = self.calls.add(piece, out);
        let followed = self.calls.take_followed();
        self.pass_on(followed, out);
        out.events.extend(preview.map(ModelEvent::ArgumentDelta));
    }

    /// Passes calls on, after the reasoning and the text that led to them. Once a filter has struck, none runs.
    fn pass_on(&mut self, calls: Vec<ResponseItem>, out: &mut Sink) {
        if !calls.is_empty() && self.stop != Some(StopReason::ContentFilter) {
            self.pass_on_words(out);
            calls.into_iter().for_each(|call| out.pass_on(call));
        }
    }

    fn pass_on_words(&mut self, out: &mut Sink) {
        let rest = self.text_joiner.rest().unwrap_or_default();
        self.add_text(rest, out);
        let text = Some(std::mem::take(&mut self.text)).filter(|text| !text.is_empty());
        let words = self.reasoning.take().into_iter().chain(text.map(ResponseItem::assistant));
        words.for_each(|item| out.pass_on(item));
    }

    fn complete(&mut self, out: &mut Sink) {
        let mut completion = Completion::new(self.stop.unwrap_or(StopReason::Finished));
        completion.usage = self.usage;
        completion.announces_calls = self.announces_calls;
        self.pass_on_words(out);
        let calls = self.calls.take_rest(completion.stop != StopReason::Finished);
        self.pass_on(calls, out);
        out.push(ModelEvent::Completed(completion));
    }
}

/// Fails if a chunk or a choice reports an error, or belongs to another API.
fn check(value: &Value) -> Result<(), Failure> {
    let kind = value["type"].as_str().unwrap_or_default();
    if is_error(value) {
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
        "safety"
        | "sensitive"
        | "refusal"
        | "prohibited_content"
        | "blocklist"
        | "spii"
        | "recitation"
        | "guardrail_intervened" => Ok(StopReason::ContentFilter),
        // Gemini adds the filter's name.
        filter if filter.starts_with("content_filter") => Ok(StopReason::ContentFilter),
        "schema_enforcement_failed" => Err(Failure::unmet_schema()),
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
    let written = [
        "/prompt_tokens_details/cache_write_tokens",
        "/prompt_tokens_details/cache_creation_input_tokens",
        "/cache_creation_input_tokens",
    ];
    tokens.cache_write_input_tokens = written.into_iter().find_map(count).unwrap_or(0);
    tokens.cost = stated_cost(usage);
    tokens.reasoning_output_tokens = count("/completion_tokens_details/reasoning_tokens").unwrap_or(0);
    (tokens.total() > 0).then_some(tokens)
}
