//! One request, its streamed response, and the outputs of its calls.

use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt};
use toolyard_core::{ToolCallRuntime, ToolRouter};
use toolyard_extension_api::{
    CancellationToken, Completion, EventKind, HistoryEntry, MessageRole, ModelClient, ModelError,
    ModelErrorKind, ModelEvent, Prompt, ResponseItem, StopReason, Text, TokenCount, TokenUsage, ToolChoice,
};

use crate::log::Record;
use crate::thread::Shared;
use crate::{LogError, TurnError};

/// What a turn needs to know of a response that completed.
pub(crate) struct Response {
    pub(crate) has_calls: bool,
    pub(crate) text: String,
    pub(crate) stop: StopReason,
}

pub(crate) enum Failure {
    /// The stream broke after it had opened. Its calls and their outputs are in the history.
    Broken(ModelError),
    Final(TurnError),
}

pub(crate) struct Exchange<'a> {
    thread: &'a Shared,
    router: &'a ToolRouter,
    cancel: &'a CancellationToken,
    calls: ToolCallRuntime,
    /// Ends the calls, and not the turn.
    halt: CancellationToken,
    /// The provider that the response says it comes from.
    origin: Option<String>,
    /// Recorded with the item that follows, because APIs refuse reasoning that leads to nothing.
    reasoning: Vec<HistoryEntry>,
    has_calls: bool,
    text: String,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(
        thread: &'a Shared,
        router: &'a ToolRouter,
        cancel: &'a CancellationToken,
        choice: &ToolChoice,
    ) -> Self {
        let halt = cancel.child_token();
        let calls = ToolCallRuntime::new(router.clone(), halt.clone()).tool_choice(choice.clone());
        let calls = thread.log_outputs(calls, router.step().turn());
        let (reasoning, text) = Default::default();
        Self { thread, router, cancel, calls, halt, origin: None, reasoning, has_calls: false, text }
    }

    /// However it ends, every call that it recorded has its output. Adds what the response cost to `total`.
    pub(crate) async fn run(
        mut self,
        model: &dyn ModelClient,
        prompt: Prompt,
        total: &mut TokenUsage,
    ) -> Result<Response, Failure> {
        let (thread, step, cancel) = (self.thread, self.router.step(), self.cancel);
        thread.flush().await.map_err(|error| Failure::Final(error.into()))?;
        let responding = thread.budget.request(&prompt);
        let streamed = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Failure::Final(TurnError::Cancelled)),
            // Caught here, so that the calls which have started keep their real outputs.
            streamed = AssertUnwindSafe(self.stream(model, prompt)).catch_unwind() => {
                streamed.unwrap_or_else(|panic| Err(Failure::Final(TurnError::of_panic(&*panic))))
            }
        };
        let completion = streamed.as_ref().ok();
        let usage = completion.and_then(|completion| completion.usage);
        if is_forbidden(&streamed) {
            self.halt.cancel();
        }
        match completion {
            Some(completion) => {
                responding.completed(completion);
                thread.log(&Record::Tokens(thread.budget.save()));
            }
            None => drop(responding),
        }
        self.calls.stopped(completion.map_or(StopReason::Interrupted, |completion| completion.stop));
        if let Some(usage) = usage {
            *total += usage;
            thread.planner.report_usage(step, usage).await;
        }

        // Calls may take long. What fails to be written stays queued, for the flush before the next request.
        _ = thread.flush().await;
        let drained = self.calls.drain().await;
        if self.has_calls {
            thread.log(&Record::StepEnd);
        }
        for entry in drained.entries {
            match entry.item.output_kind() {
                Some(_) => thread.remember(entry),
                None => thread.record(entry),
            }
        }
        if let Some(usage) = usage {
            step.turn().emit(TokenCount::new(usage, thread.budget.tokens_left_now()));
        }
        if let Some(fatal) = drained.fatal {
            return Err(Failure::Final(fatal.into()));
        }
        Ok(Response { stop: streamed?.stop, has_calls: self.has_calls, text: self.text })
    }

    async fn stream(&mut self, model: &dyn ModelClient, prompt: Prompt) -> Result<Completion, Failure> {
        let mut stream = model.stream(&prompt).await.map_err(|error| Failure::Final(error.into()))?;
        let turn = self.router.step().turn();
        while let Some(event) = stream.next().await {
            match event.map_err(Failure::Broken)? {
                ModelEvent::Origin(origin) => self.origin = Some(origin.provider),
                ModelEvent::TextDelta(text) => turn.emit(EventKind::TextDelta(Text::new(text))),
                ModelEvent::ReasoningDelta(text) => turn.emit(EventKind::ReasoningDelta(Text::new(text))),
                ModelEvent::ArgumentDelta(delta) => self.calls.argument_delta(&delta),
                ModelEvent::Item(item) => {
                    self.accept(item).await.map_err(|error| Failure::Final(error.into()))?
                }
                ModelEvent::Diagnostic(diagnostic) => self.thread.report(turn, &diagnostic),
                ModelEvent::Completed(completion) => return Ok(completion),
                _ => {}
            }
            // A stream that is always ready must not keep its calls, or a cancel, from running.
            tokio::task::coop::consume_budget().await;
        }
        Err(Failure::Broken(ModelError::new(
            ModelErrorKind::BrokenStream,
            "the response ended before it was complete",
        )))
    }

    async fn accept(&mut self, item: ResponseItem) -> Result<(), LogError> {
        // A client's output that the model made up would be a second one for its call, or one without a call.
        // Nor may the model speak as the user or the host.
        if !is_from_model(&item) {
            return Ok(());
        }
        let text = match &item {
            ResponseItem::Message(message) => message.text(),
            _ => String::new(),
        };
        self.has_calls |= item.call_kind().is_some();
        let mut entry = self.calls.prepare(item);
        entry.provider = self.origin.clone().or(entry.provider);
        if matches!(entry.item, ResponseItem::Reasoning(_)) {
            self.reasoning.push(entry);
        } else {
            self.reasoning.drain(..).chain([entry]).for_each(|entry| self.thread.record(entry));
            self.thread.flush().await?;
            self.calls.commit();
        }
        // Only now, so that a crash loses no message that the host has heard of.
        if !text.is_empty() {
            self.router.step().turn().emit(EventKind::Message(Text::new(&text)));
            self.text = text;
        }
        Ok(())
    }
}

/// Nothing that such a response asked for may go on, or start.
fn is_forbidden(streamed: &Result<Completion, Failure>) -> bool {
    match streamed {
        Ok(completion) => completion.stop == StopReason::ContentFilter,
        Err(Failure::Broken(error)) => error.kind() == ModelErrorKind::PolicyBlock,
        Err(Failure::Final(_)) => false,
    }
}

/// Whether a response can hold this item.
pub(crate) fn is_from_model(item: &ResponseItem) -> bool {
    item.output_kind().is_none()
        && !matches!(item, ResponseItem::Message(message) if message.role != MessageRole::Assistant)
}
