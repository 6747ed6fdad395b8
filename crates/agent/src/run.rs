//! The steps of a turn.

use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use toolyard_core::pair_calls;
use toolyard_extension_api::{
    CancellationToken, ContextReset, Diagnostic, History, ModelError, ModelErrorKind, ResponseItem,
    StopReason, TokenUsage, TurnContext, TurnFinished, TurnOutcome, TurnStarted,
};

use crate::compact::Compactions;
use crate::notes::Note;
use crate::response::Response;
use crate::step::Step;
use crate::thread::Shared;
use crate::{Answer, TurnError, TurnInput, answer, lock};

const ABORTED: &str = "The user stopped the last turn. A call that was aborted may have done part of its work, so check before you \
     repeat it.";
/// No API takes a request without a message.
const NEW_WINDOW: &str = "A new context window has started, without the conversation so far. Go on from what you saved outside it.";
const REFUSED: &str = "the model or its provider's filter refused to go on, so the turn ends here";

/// Runs a turn once it has the `floor`. `cancel` is its own token, and fires when it ends.
pub(crate) async fn turn<Floor>(
    thread: Arc<Shared>,
    context: TurnContext,
    cancel: CancellationToken,
    floor: impl Future<Output = Floor>,
    input: TurnInput,
) -> Result<Answer, TurnError> {
    let end_of_turn = cancel.clone().drop_guard();
    // The floor first, so that a turn which is cancelled at once still records its input.
    let floor = tokio::select! {
        biased;
        floor = floor => Some(floor),
        () = cancel.cancelled() => None,
    };
    context.emit(TurnStarted::new());
    let mut run = Run { thread: &thread, context: &context, cancel: &cancel, usage: TokenUsage::default() };
    let result = if floor.is_some() {
        let result = AssertUnwindSafe(run.steps(input)).catch_unwind().await;
        result.unwrap_or_else(|panic| Err(TurnError::of_panic(&*panic)))
    } else {
        Err(TurnError::Cancelled)
    };
    if let Err(error) = &result {
        run.abandon(error, floor.is_some()).await;
    }
    drop(end_of_turn);
    let result = thread.log_turn_end(&context, result).await;

    let mut finished = TurnFinished::new(outcome_of(&result), run.usage);
    thread.planner.finish_turn(&context, finished.outcome).await;
    match &result {
        Ok(answer) => finished.stop = Some(answer.stop),
        Err(TurnError::Cancelled) => {}
        Err(error) => finished.error = Some(error.to_string()),
    }
    context.emit(finished);
    result
}

pub(crate) fn outcome_of<T>(result: &Result<T, TurnError>) -> TurnOutcome {
    match result {
        Ok(_) => TurnOutcome::Completed,
        Err(TurnError::Cancelled) => TurnOutcome::Cancelled,
        Err(_) => TurnOutcome::Failed,
    }
}

struct Run<'a> {
    thread: &'a Shared,
    context: &'a TurnContext,
    cancel: &'a CancellationToken,
    usage: TokenUsage,
}

impl Run<'_> {
    async fn steps(&mut self, input: TurnInput) -> Result<Answer, TurnError> {
        self.reset_window_if_asked();
        // The last turn may have been dropped with its runtime. From here on, each exchange pairs its own calls.
        pair_calls(&mut lock(&self.thread.history));
        let message = self.thread.fitted(input.message, self.context).await;
        let mut compactions = Compactions::new(self.thread, self.context, self.cancel, Some(message.clone()));
        let earlier = mem::take(&mut self.thread.fitted_inbox(self.context).await.earlier);
        self.thread.state_situation();
        for message in earlier.into_iter().chain([message]) {
            self.thread.record(ResponseItem::Message(message));
        }
        self.thread.log_turn_start(self.context).await?;
        let max_steps = lock(&self.thread.setup).max_steps;
        let mut answer_only = false;
        for number in 0..max_steps {
            let is_new_window = self.reset_window_if_asked();
            self.thread.state_situation();
            if is_new_window {
                self.thread.record(Note::NewWindow.saying(NEW_WINDOW));
            }
            self.record_inbox().await;
            compactions.before_step(&mut self.usage).await?;
            let (thread, turn, cancel) = (self.thread, self.context, self.cancel);
            let output_schema = input.output_schema.as_ref();
            let step = Step { thread, turn, cancel, number, output_schema, answer_only };
            let response = loop {
                match step.run(&mut self.usage).await {
                    Err(TurnError::Model(error)) if error.kind() == ModelErrorKind::ContextOverflow => {
                        compactions.after_overflow(&error, &mut self.usage).await?;
                    }
                    result => break result?,
                }
            };
            let is_refused = response.stop == StopReason::ContentFilter;
            if is_refused {
                turn.emit(Diagnostic::warning(REFUSED));
            }
            answer_only = self.asks_again(&step, &response)?;
            if (is_refused || !response.has_calls) && !answer_only && self.close_inbox_if_empty() {
                return Ok(Answer { text: response.text, stop: response.stop, usage: self.usage });
            }
        }
        Err(if self.cancel.is_cancelled() {
            TurnError::Cancelled
        } else {
            TurnError::StepLimit { limit: max_steps }
        })
    }

    /// No server enforces all of every schema, so an answer that misses is asked for once more, with no calls.
    fn asks_again(&self, step: &Step<'_>, response: &Response) -> Result<bool, TurnError> {
        let Some(schema) = step.output_schema else { return Ok(false) };
        let unmet = |message: String| Err(ModelError::new(ModelErrorKind::UnmetSchema, message).into());
        if response.stop == StopReason::ContentFilter || (response.has_calls && !step.answer_only) {
            return Ok(false);
        }
        let Some(fault) = answer::fault(schema, &response.text) else { return Ok(false) };
        if response.stop == StopReason::TokenLimit {
            return unmet(
                "the answer was cut off before it fit the output schema; raise `max_output_tokens`".into(),
            );
        }
        if step.answer_only {
            return unmet(format!(
                "the model's answer twice missed the output schema: {fault}; simplify the schema, or use another model"
            ));
        }
        let ask =
            format!("Your answer does not fit its schema: {fault}. Give it again, as JSON and nothing else.");
        self.thread.record(Note::WrongAnswer.saying(&ask));
        Ok(true)
    }

    fn reset_window_if_asked(&self) -> bool {
        let asked = self.thread.budget.take_reset();
        if asked {
            self.thread.replace_history(History::new());
            self.context.emit(ContextReset::new());
        }
        asked
    }

    async fn record_inbox(&self) {
        let messages = mem::take(&mut self.thread.fitted_inbox(self.context).await.messages);
        messages.into_iter().for_each(|message| self.thread.record(ResponseItem::Message(message)));
    }

    /// Under one lock, so that input is either taken by this turn or given back to its sender.
    fn close_inbox_if_empty(&self) -> bool {
        let mut inbox = lock(&self.thread.inbox);
        let empty = inbox.messages.is_empty();
        inbox.open_turns -= usize::from(empty);
        empty
    }

    /// Leaves the history valid, and with all input that the turn accepted.
    async fn abandon(&self, error: &TurnError, has_floor: bool) {
        if has_floor {
            pair_calls(&mut lock(&self.thread.history));
            // Now, or the next turn's reset would take the input below with it, unread.
            if self.reset_window_if_asked() {
                self.thread.state_situation();
                self.thread.record(Note::NewWindow.saying(NEW_WINDOW));
            }
        }
        let mut inbox = self.thread.fitted_inbox(self.context).await;
        inbox.open_turns -= 1;
        // With no open turn nobody else writes to the history, and nobody else would take this input.
        if has_floor || inbox.open_turns == 0 {
            inbox.messages.drain(..).for_each(|message| self.thread.record(ResponseItem::Message(message)));
        }
        if has_floor && *error == TurnError::Cancelled {
            self.thread.record(Note::Aborted.saying(ABORTED));
        }
    }
}
