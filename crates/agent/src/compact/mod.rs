//! Compaction: a conversation that no longer fits is replaced by a shorter one.

mod compactor;
mod keep;
mod manual;
mod summary;
mod transcript;

use std::panic::AssertUnwindSafe;
use std::sync::Mutex;

use futures::FutureExt;
use toolyard_core::pair_calls;
use toolyard_extension_api::{
    CancellationToken, Compacted, Diagnostic, EventKind, Message, ModelError, ModelErrorKind, TokenCount,
    TokenUsage, TurnContext,
};

pub use compactor::{Compaction, CompactionError, CompactionReason, Compactor};
pub(crate) use summary::Summarizer;

use crate::budget::size_of_history;
use crate::mend::without_bound_reasoning;
use crate::thread::Shared;
use crate::{TurnError, lock};

/// The first keeps recent work, which may be what did not fit. A third would only summarise a summary.
const COMPACTIONS_FOR_ONE_STEP: u32 = 2;

/// The compactions of one turn, which must hold the floor.
pub(crate) struct Compactions<'a> {
    thread: &'a Shared,
    turn: &'a TurnContext,
    cancel: &'a CancellationToken,
    /// What started the turn.
    input: Option<Message>,
    compacted: bool,
    /// Compacting at the limit has failed or has not helped, so only an overflow tries again.
    given_up: bool,
    overflows: u32,
}

impl<'a> Compactions<'a> {
    pub(crate) fn new(
        thread: &'a Shared,
        turn: &'a TurnContext,
        cancel: &'a CancellationToken,
        input: Option<Message>,
    ) -> Self {
        Self { thread, turn, cancel, input, compacted: false, given_up: false, overflows: 0 }
    }

    /// Compacts if no tokens are left. The limit lies short of the window, so a failure only costs a warning.
    pub(crate) async fn before_step(&mut self, usage: &mut TokenUsage) -> Result<(), TurnError> {
        self.overflows = 0;
        if self.given_up || self.thread.budget.tokens_left_now() != Some(0) {
            return Ok(());
        }
        let problem = if self.compacted && self.thread.budget.started_full() {
            "the context is at its limit even after compaction; raise `auto_compact_token_limit`, or offer fewer \
             tools"
                .to_owned()
        } else {
            match self.compact(CompactionReason::Limit, usage).await {
                Err(error @ TurnError::Compaction(_)) => format!("{error}; the turn goes on with all of it"),
                result => return result.map(drop),
            }
        };
        self.given_up = true;
        self.turn.emit(Diagnostic::warning(problem));
        Ok(())
    }

    /// Succeeds if the step is worth another request.
    pub(crate) async fn after_overflow(
        &mut self,
        overflow: &ModelError,
        usage: &mut TokenUsage,
    ) -> Result<(), TurnError> {
        self.overflows += 1;
        if self.overflows <= COMPACTIONS_FOR_ONE_STEP
            && self.compact(CompactionReason::Overflow, usage).await?.is_some()
        {
            return Ok(());
        }
        let message = format!(
            "compaction cannot make the request fit; shorten the input or the instructions, offer fewer tools, or \
             use a model with a larger context: {overflow}"
        );
        Err(ModelError::new(ModelErrorKind::ContextOverflow, message).into())
    }

    /// `None` if nothing changed. The history is replaced at the very end, or not at all.
    async fn compact(
        &mut self,
        reason: CompactionReason,
        total: &mut TokenUsage,
    ) -> Result<Option<Compacted>, TurnError> {
        let (thread, budget) = (self.thread, &self.thread.budget);
        let (step, setup) = thread.step(self.turn);
        let request = keep::request(step.history(), self.input.as_ref());
        if !keep::has_past(step.history(), &request) {
            return Ok(None);
        }
        let limit = budget.limit().unwrap_or(u64::MAX);
        let size = limit.min(size_of_history(step.history()));
        // After a second overflow, recent work or the tools that were found are what does not fit.
        let (recent, found) = if self.overflows > 1 { (0, size / 2) } else { (size / 4, limit / 2) };
        let compaction = Compaction {
            step,
            reason,
            request,
            recent,
            window: budget.window(),
            model: setup.model,
            usage: Mutex::default(),
        };
        let work = AssertUnwindSafe(async { setup.compactor.compact(&compaction).await }).catch_unwind();
        let result = tokio::select! {
            biased;
            () = self.cancel.cancelled() => None,
            result = work => Some(result.unwrap_or_else(|panic| Err(CompactionError::of_panic(&*panic)))),
        };
        // Charged here, so that neither a failure nor a cancel hides what was spent.
        let spent = std::mem::take(&mut *lock(&compaction.usage));
        for usage in spent {
            *total += usage;
            thread.planner.report_usage(&compaction.step, usage).await;
            self.turn.emit(TokenCount::new(usage, budget.tokens_left_now()));
        }

        let (old, mut new) = (compaction.history(), result.ok_or(TurnError::Cancelled)??);
        pair_calls(&mut new);
        if new.is_empty() {
            return Err(CompactionError::Empty.into());
        }
        keep::restore_request(old, &compaction.request, &mut new);
        let forgotten = keep::restore_searches(old, &compaction.request, &mut new, found);
        if new == *old {
            return Ok(None);
        }
        keep::restore_situation(old, &mut new);
        let unchanged = old.iter().zip(new.iter()).take_while(|(old, new)| old == new).count();
        new = without_bound_reasoning(&new, unchanged);
        if forgotten > 0 {
            self.turn.emit(Diagnostic::warning(format!(
                "the tools of the oldest searches ({forgotten}) did not fit the compacted context; the model can \
                 search for them again"
            )));
        }
        let before = budget.used();
        {
            // A turn that was cancelled while it waited records its steered input under this lock, without the floor.
            let _inbox = lock(&thread.inbox);
            new.extend(lock(&thread.history).iter().skip(old.len()).cloned());
            // Again, since what was restored may repeat an id, and no step checks the history.
            pair_calls(&mut new);
            thread.replace_history(new);
        }
        self.compacted = true;
        let compacted = Compacted::new(before, budget.used());
        self.turn.emit(EventKind::Compacted(compacted.clone()));
        Ok(Some(compacted))
    }
}
