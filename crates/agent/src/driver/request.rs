//! One request, its streamed response, and what follows if it fails.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use toolyard_extension_api::{
    Completion, Diagnostic, EventKind, ModelError, ModelErrorKind, ModelEvent, Prompt, ResponseItem,
    Retrying, StopReason, Text, TokenCount, ToolChoice, TruncationPolicy, telemetry,
};
use toolyard_thread::{FlawKind, Record, Replacement, Response, ThreadState};

use super::mend::mend;
use super::review::{Reply, review};
use super::run::{Attempt, Run};
use super::updates::{state_situation, state_terms, tools_to_send};
use crate::control::Control;
use crate::error::TurnError;
use crate::live::Live;
use crate::log::Reach;
use crate::retry::Retries;
use crate::sync::panic_detail;

/// On a remote store, the end of a response waits this long to share a round trip with its calls' outputs.
const QUICK_CALLS: Duration = Duration::from_secs(1);
const REFUSED: &str = "the model or its provider's filter refused to go on, so the turn ends here";
const CUT_OFF: &str = "the answer was cut off before it fit the output schema; raise `max_output_tokens`";

enum Failure {
    /// The client gave up before the response opened, having done its own retrying.
    Refused(ModelError),
    /// The stream broke after it had opened.
    Broken(ModelError),
    Final(TurnError),
}

impl Run<'_> {
    /// Returns once the response has ended, and each of its calls has its output or has to wait.
    pub(super) async fn request(&mut self) -> Result<(), TurnError> {
        let (thread, turn) = (self.thread, self.turn);
        thread.check_ancestors_budgets()?;
        let attempt = match self.attempt.take() {
            Some(attempt) => attempt,
            None => self.plan().await?,
        };
        let prompt = prompt(thread, &attempt);
        thread.ledger.write(Reach::Store).await?;
        let bytes =
            prompt.tools.json().get().len() + prompt.instructions.as_ref().map_or(0, |text| text.len());
        thread
            .commit(Record::Requested { overhead: bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN) as u64 });
        self.open_calls(attempt.router.clone(), attempt.control.tool_choice.clone());

        let (mut reply, cancel) = (Reply::default(), self.cancel);
        // A panic is caught here, so that the calls which have started keep their real outputs.
        let streaming = AssertUnwindSafe(self.stream(&attempt, prompt, &mut reply)).catch_unwind();
        let streamed = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Failure::Final(TurnError::Cancelled)),
            streamed = streaming => streamed.unwrap_or_else(|panic| {
                let message = format!("the model's client panicked{}", panic_detail(&*panic));
                Err(Failure::Final(TurnError::Internal(message)))
            }),
        };
        let verdict = self.record_response(&attempt, &reply, &streamed);
        let usage = streamed.as_ref().ok().and_then(|completion| completion.usage);
        if let Some(usage) = usage {
            thread.planner.report_usage(attempt.router.step(), usage).await;
        }
        let finished = self.finish_calls_on_record().await;
        if let Some(usage) = usage {
            turn.emit(TokenCount::new(usage, thread.read(|state| state.window().tokens_left())));
        }
        finished.and(verdict)?;
        match streamed {
            Ok(_) => self.overflows = 0,
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Refused(error)) => self.recover(attempt, error, false).await?,
            Err(Failure::Broken(error)) => self.recover(attempt, error, true).await?,
        }
        Ok(())
    }

    /// Calls may take long, so the response is written meanwhile. What fails to be written stays queued.
    async fn finish_calls_on_record(&mut self) -> Result<(), TurnError> {
        let ledger = &self.thread.ledger;
        let mut finishing = pin!(self.finish_calls());
        if ledger.is_remote()
            && let Ok(finished) = tokio::time::timeout(QUICK_CALLS, &mut finishing).await
        {
            return finished;
        }
        _ = ledger.write(Reach::Store).await;
        finishing.await
    }

    async fn plan(&self) -> Result<Attempt, TurnError> {
        let thread = self.thread;
        state_situation(thread);
        thread.run_start_hooks(self.turn, self.cancel).await;
        thread.add_start_context();
        let (step, setup) = thread.step(self.turn);
        let router = thread.plan(&step, self.cancel).await?;
        state_terms(thread, &step, self.cancel).await;
        router
            .follow_ups(self.cancel)
            .await
            .into_iter()
            .for_each(|entry| thread.commit(Record::Entry { entry }));
        let tools = tools_to_send(thread, router.plan());
        let mut control = Control::new(thread.read(ThreadState::steps));
        setup.controllers.iter().for_each(|controller| controller(router.step(), &mut control));
        if thread.read(ThreadState::wants_only_answer) {
            control.tool_choice = ToolChoice::None;
        }
        let retries = Retries::new(&setup.settings.provider);
        Ok(Attempt { router, setup, tools, control, retries, has_missed_schema: false })
    }

    async fn stream(
        &mut self,
        attempt: &Attempt,
        prompt: Prompt,
        reply: &mut Reply,
    ) -> Result<Completion, Failure> {
        self.room(attempt).await;
        let mut stream =
            telemetry::stream(&*attempt.setup.model, &prompt, self.turn).await.map_err(Failure::Refused)?;
        drop(prompt);
        let mut origin = None;
        while let Some(event) = stream.next().await {
            match event.map_err(Failure::Broken)? {
                ModelEvent::Origin(maker) => origin = Some(maker.provider),
                ModelEvent::TextDelta(text) => self.turn.emit(EventKind::TextDelta(Text::new(text))),
                ModelEvent::ReasoningDelta(text) => {
                    self.turn.emit(EventKind::ReasoningDelta(Text::new(text)))
                }
                ModelEvent::ArgumentDelta(delta) => {
                    self.calls.iter_mut().for_each(|calls| calls.dispatcher.argument_delta(&delta))
                }
                // An output that the model made up would be a second one for its call. Nor may it speak as the user.
                ModelEvent::Item(item) if item.is_from_model() => {
                    self.accept(item, origin.clone(), reply).await.map_err(Failure::Final)?;
                }
                ModelEvent::Diagnostic(diagnostic) => self.thread.report(self.turn, &diagnostic),
                ModelEvent::Completed(completion) => return Ok(completion),
                _ => {}
            }
            self.room(attempt).await;
            // A stream that is always ready must not keep its calls, or a cancel, from running.
            tokio::task::coop::consume_budget().await;
        }
        Err(Failure::Broken(ModelError::new(
            ModelErrorKind::BrokenStream,
            "the response ended before it was complete",
        )))
    }

    async fn room(&mut self, attempt: &Attempt) {
        self.feed.room().await;
        if let Some(pace) = &attempt.setup.pace {
            pace.room().await;
        }
    }

    async fn accept(
        &mut self,
        item: ResponseItem,
        origin: Option<String>,
        reply: &mut Reply,
    ) -> Result<(), TurnError> {
        let (thread, Some(calls)) = (self.thread, &mut self.calls) else { return Ok(()) };
        // The provider has run a tool of its own, and the model has read what that found.
        if matches!(item, ResponseItem::WebSearchCall(_)) {
            thread.context.mark_outside_content();
        }
        let mut proposal = calls.dispatcher.propose(item).await;
        let text = reply.add(&proposal.entry.item);
        proposal.entry.provider = origin.or(proposal.entry.provider);
        thread.commit(Record::Item(proposal));
        calls.start_ready(thread);
        if let Some(text) = text {
            // First, so that a crash loses no message that the host has heard of.
            thread.ledger.write(Reach::Store).await?;
            self.turn.emit(EventKind::Message(Text::new(text)));
        }
        Ok(())
    }

    /// The error ends the turn, once the calls have ended.
    fn record_response(
        &self,
        attempt: &Attempt,
        reply: &Reply,
        streamed: &Result<Completion, Failure>,
    ) -> Result<(), TurnError> {
        let (thread, mut response) = (self.thread, Response::new(StopReason::Interrupted));
        match streamed {
            Ok(completion) => {
                (response.stop, response.usage) = (completion.stop, completion.usage);
                response.context_window = completion.context_window;
                response.flaw = review(self, attempt, reply, completion);
            }
            Err(Failure::Broken(_) | Failure::Refused(_)) => thread.commit(Record::Withdrawn),
            Err(Failure::Final(_)) => {}
        }
        let is_blocked =
            matches!(streamed, Err(Failure::Broken(error)) if error.kind() == ModelErrorKind::PolicyBlock);
        let is_filtered = response.stop == StopReason::ContentFilter;
        // Nothing that such a response asked for may go on, or start.
        if let Some(calls) = self.calls.as_ref().filter(|_| is_blocked || is_filtered) {
            calls.halt.cancel();
        }
        if is_filtered {
            self.turn.emit(Diagnostic::warning(REFUSED));
        }
        let is_misfit = response.flaw.as_ref().is_some_and(|flaw| flaw.kind == FlawKind::Misfit);
        let is_hopeless = is_misfit && response.stop == StopReason::TokenLimit;
        thread.commit(Record::Responded(response));
        if is_hopeless { Err(ModelError::new(ModelErrorKind::UnmetSchema, CUT_OFF).into()) } else { Ok(()) }
    }

    /// Succeeds if the step is worth another request.
    async fn recover(
        &mut self,
        mut attempt: Attempt,
        error: ModelError,
        has_opened: bool,
    ) -> Result<(), TurnError> {
        let (thread, turn) = (self.thread, self.turn);
        // The calls that wait come first, and replacing the history would give them up.
        let may_edit = !thread.read(ThreadState::has_open_calls);
        if error.kind() == ModelErrorKind::ContextOverflow && may_edit {
            return self.compact_after_overflow(&error).await;
        }
        // The new history is recorded, so a resumed thread does not meet the same refusal.
        if let Some((entries, what)) = mend(&thread.read(ThreadState::history), &error).filter(|_| may_edit) {
            thread.commit(Record::History { entries, cause: Replacement::Mended });
            turn.emit(Diagnostic::warning(format!("{what}, and the request is sent again: {error}")));
        } else if error.kind() == ModelErrorKind::UnmetSchema
            && !std::mem::replace(&mut attempt.has_missed_schema, true)
        {
            turn.emit(Retrying::new(1_u32, 0_u64, error.to_string()));
        } else if has_opened && let Some((number, delay)) = attempt.retries.after(&error) {
            turn.emit(Retrying::new(number, delay.as_millis() as u64, error.to_string()));
            self.cancel.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or(TurnError::Cancelled)?;
        } else {
            return Err(error.into());
        }
        self.attempt = Some(attempt);
        Ok(())
    }
}

fn prompt(thread: &Live, attempt: &Attempt) -> Prompt {
    let (history, schema) =
        thread.read(|state| (state.history(), state.turn().and_then(|turn| turn.output_schema.clone())));
    let mut prompt = attempt.router.prompt(history);
    prompt.instructions = match (attempt.setup.instructions.clone(), prompt.instructions) {
        (Some(host), Some(extensions)) => Some(attempt.setup.joined.of(&host, &extensions)),
        (host, extensions) => host.or(extensions),
    };
    prompt.tools = attempt.tools.clone();
    prompt.output_schema = schema;
    prompt.tool_choice = attempt.control.tool_choice.clone();
    prompt.extra_body = attempt.control.extra_body.clone();
    prompt
}
