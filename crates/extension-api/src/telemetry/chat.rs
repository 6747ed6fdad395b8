//! `chat`: one request to a model, with the client's own retries, until its response ends.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use futures_core::Stream;
use toolyard_protocol::{Completion, ModelEvent, Origin, Prompt, StopReason, TokenUsage};
use toolyard_tools::{ThreadContext, TurnContext};
use tracing::field::Empty;

use super::content;
use super::metrics::measure;
use super::names::*;
use super::operation::{Operation, count, note};
use super::settings::takes_content;
use super::turn::Tally;
use crate::model::{ModelClient, ModelError, ModelErrorKind, ModelStream};

/// [`ModelClient::stream`], traced. Only the client runs in the span: a call that starts meanwhile is the turn's.
pub async fn stream(
    model: &dyn ModelClient,
    prompt: &Prompt,
    turn: &TurnContext,
) -> Result<ModelStream, ModelError> {
    let Some(mut chat) = Chat::begin(model, prompt, turn) else { return model.stream(prompt).await };
    let events = match Box::pin(chat.operation.scope().around(async { model.stream(prompt).await })).await {
        Ok(events) => events,
        Err(error) => {
            chat.fail(&error);
            return Err(error);
        }
    };
    Ok(Box::pin(Traced { events, chat: Some(chat) }))
}

struct Traced {
    events: ModelStream,
    /// `None` once the response has ended.
    chat: Option<Box<Chat>>,
}

impl Stream for Traced {
    type Item = Result<ModelEvent, ModelError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { events, chat } = &mut *self;
        let Some(open) = chat else { return events.as_mut().poll_next(context) };
        let event = std::task::ready!(open.operation.span.in_scope(|| events.as_mut().poll_next(context)));
        if open.ends_with(event.as_ref()) {
            *chat = None;
        }
        Poll::Ready(event)
    }
}

/// Says what the request under way asks of the model.
pub fn note_sampling(max_tokens: Option<u64>, temperature: Option<f64>, reasoning_level: Option<&str>) {
    note(MAX_TOKENS, || max_tokens.map(count));
    note(TEMPERATURE, || temperature);
    note(REASONING_LEVEL, || reasoning_level.map(str::to_owned));
}

/// It reports when it is dropped, so that a cancelled request is counted too.
struct Chat {
    operation: Operation,
    thread: ThreadContext,
    /// Whom the request is for. A client that falls back may have another answer it.
    asked: Origin,
    answered: Option<Origin>,
    first_chunk: Option<f64>,
    has_calls: bool,
    output: Option<content::Output>,
    completion: Option<Completion>,
    error: Option<&'static str>,
}

impl Chat {
    fn begin(client: &dyn ModelClient, prompt: &Prompt, turn: &TurnContext) -> Option<Box<Self>> {
        let thread = turn.thread();
        let operation = Operation::begin(tracing::info_span!(
            target: "toolyard_agent",
            CHAT,
            { NAME } = format_args!("{CHAT} {}", client.model().name),
            { KIND } = "client",
            { OPERATION } = CHAT,
            { MODEL } = &*client.model().name,
            { STREAM } = true,
            { CONVERSATION } = thread.id(),
            { PROVIDER } = Empty,
            { ADDRESS } = Empty,
            { PORT } = Empty,
            { MAX_TOKENS } = Empty,
            { TEMPERATURE } = Empty,
            { REASONING_LEVEL } = Empty,
            { RESPONSE_MODEL } = Empty,
            { FINISH_REASONS } = Empty,
            { FIRST_CHUNK } = Empty,
            { INPUT_TOKENS } = Empty,
            { OUTPUT_TOKENS } = Empty,
            { CACHE_READ_TOKENS } = Empty,
            { CACHE_WRITE_TOKENS } = Empty,
            { REASONING_TOKENS } = Empty,
            { INSTRUCTIONS } = Empty,
            { INPUT_MESSAGES } = Empty,
            { OUTPUT_MESSAGES } = Empty,
            { ERROR_TYPE } = Empty,
            { STATUS } = Empty,
            { STATUS_TEXT } = Empty,
        ))?;
        turn.data().get_or_default::<Tally>().requests.fetch_add(1, Relaxed);
        let output = takes_content(&operation.span).then(|| {
            let (span, secrets) = (&operation.span, thread.secrets());
            span.record(
                INSTRUCTIONS,
                prompt.instructions.as_ref().map(|text| content::instructions(text, &secrets)),
            );
            span.record(INPUT_MESSAGES, content::input(&prompt.input, &secrets));
            content::Output::default()
        });
        Some(Box::new(Self {
            operation,
            thread: thread.clone(),
            asked: Origin::new(&client.provider().id, &client.model().name),
            answered: None,
            first_chunk: None,
            has_calls: false,
            output,
            completion: None,
            error: None,
        }))
    }

    fn ends_with(&mut self, event: Option<&Result<ModelEvent, ModelError>>) -> bool {
        match event {
            None => self.fail(&ModelError::new(ModelErrorKind::BrokenStream, "the response ended early")),
            Some(Err(error)) => self.fail(error),
            // The client says these itself, before the server has sent anything.
            Some(Ok(ModelEvent::Origin(origin))) => self.answered = Some(origin.clone()),
            Some(Ok(ModelEvent::Diagnostic(_))) => {}
            Some(Ok(event)) => self.take_chunk(event),
        }
        self.error.is_some() || self.completion.is_some()
    }

    fn take_chunk(&mut self, event: &ModelEvent) {
        self.first_chunk.get_or_insert_with(|| self.operation.seconds());
        match event {
            ModelEvent::Item(item) => {
                self.has_calls |= item.call_kind().is_some();
                self.output.iter_mut().for_each(|output| output.add(item, &self.thread.secrets()));
            }
            ModelEvent::Completed(completion) => self.completion = Some(completion.clone()),
            _ => {}
        }
    }

    fn fail(&mut self, error: &ModelError) {
        let kind = *self.error.insert(error_type(error.kind()));
        self.operation.fail(kind, Some((error, &self.thread)));
    }

    fn finish_reason(&self) -> &'static str {
        match self.completion.as_ref().map(|completion| completion.stop) {
            Some(StopReason::Finished) if self.has_calls => "tool_call",
            Some(StopReason::Finished) => "stop",
            Some(StopReason::TokenLimit) => "length",
            Some(StopReason::ContentFilter) => "content_filter",
            _ if self.error.is_some() => "error",
            _ => "cancelled",
        }
    }

    fn report_usage(&self, usage: TokenUsage, provider: &str, response_model: Option<&str>) {
        let (span, some) = (&self.operation.span, |tokens: u64| Some(tokens).filter(|tokens| *tokens > 0));
        span.record(INPUT_TOKENS, count(usage.input_tokens));
        span.record(OUTPUT_TOKENS, count(usage.output_tokens));
        span.record(CACHE_READ_TOKENS, some(usage.cached_input_tokens).map(count));
        span.record(CACHE_WRITE_TOKENS, some(usage.cache_write_input_tokens).map(count));
        span.record(REASONING_TOKENS, some(usage.reasoning_output_tokens).map(count));
        // A server's absurd figure must not overflow a running sum.
        let added = |tokens: u64| some(tokens).filter(|tokens| u32::try_from(*tokens).is_ok());
        measure!(
            { CHAT_INPUT } = added(usage.input_tokens),
            { CHAT_OUTPUT } = added(usage.output_tokens),
            { OPERATION } = CHAT,
            { PROVIDER } = provider,
            { MODEL } = &*self.asked.model,
            { RESPONSE_MODEL } = response_model,
        );
        measure!(
            { USED_INPUT } = added(usage.input_tokens),
            { USED_OUTPUT } = added(usage.output_tokens),
            { USED_CACHE_READ } = added(usage.cached_input_tokens),
            { USED_CACHE_WRITE } = added(usage.cache_write_input_tokens),
            { USED_REASONING } = added(usage.reasoning_output_tokens),
            { MODALITY } = "unknown",
            { OPERATION } = CHAT,
            { PROVIDER } = provider,
            { MODEL } = &*self.asked.model,
            { RESPONSE_MODEL } = response_model,
        );
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let (span, reason) = (&self.operation.span, self.finish_reason());
        let provider = &*self.answered.as_ref().unwrap_or(&self.asked).provider;
        let response_model = self.answered.as_ref().map(|origin| &*origin.model);
        span.record(PROVIDER, provider);
        span.record(RESPONSE_MODEL, response_model);
        // `tracing` has no arrays, so it is one in JSON.
        span.record(FINISH_REASONS, format_args!("[\"{reason}\"]"));
        span.record(FIRST_CHUNK, self.first_chunk);
        span.record(OUTPUT_MESSAGES, self.output.as_ref().map(|output| output.finish(reason)));
        measure!(
            { CHAT_DURATION } = self.operation.seconds(),
            { CHAT_FIRST_CHUNK } = self.first_chunk,
            { OPERATION } = CHAT,
            { PROVIDER } = provider,
            { MODEL } = &*self.asked.model,
            { RESPONSE_MODEL } = response_model,
            { ERROR_TYPE } = self.error,
        );
        if let Some(usage) = self.completion.as_ref().and_then(|completion| completion.usage) {
            self.report_usage(usage, provider, response_model);
        }
    }
}

fn error_type(kind: ModelErrorKind) -> &'static str {
    match kind {
        ModelErrorKind::Unreachable => "unreachable",
        ModelErrorKind::BrokenStream => "broken_stream",
        ModelErrorKind::Server => "server",
        ModelErrorKind::RateLimit => "rate_limit",
        ModelErrorKind::Quota => "quota",
        ModelErrorKind::Authentication => "authentication",
        ModelErrorKind::ContextOverflow => "context_overflow",
        ModelErrorKind::PolicyBlock => "policy_block",
        ModelErrorKind::InvalidImage => "invalid_image",
        ModelErrorKind::StaleReasoning => "stale_reasoning",
        ModelErrorKind::UnmetSchema => "unmet_schema",
        ModelErrorKind::InvalidRequest => "invalid_request",
        ModelErrorKind::InvalidResponse => "invalid_response",
    }
}
