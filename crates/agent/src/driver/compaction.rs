//! When a conversation is compacted, and what the compactor's result must keep.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use toolyard_core::pair_calls;
use toolyard_extension_api::{
    CancellationToken, Compacted, Diagnostic, EventKind, ModelError, ModelErrorKind, ResponseItem,
    StartCause, TokenCount, TurnContext,
};
use toolyard_thread::{Note, Record, Replacement, ThreadState, estimate_tokens};

use super::mend::without_bound_reasoning;
use super::run::Run;
use crate::compact::{Compaction, CompactionError, CompactionReason, keep};
use crate::error::TurnError;
use crate::live::Live;
use crate::sync::panic_detail;

/// The first keeps recent work, which may be what did not fit. A third would only summarise a summary.
const COMPACTIONS_FOR_ONE_STEP: u32 = 2;

impl Run<'_> {
    /// The limit lies short of the window, so a failure only costs a warning.
    pub(super) async fn compact_at_limit(&mut self) -> Result<(), TurnError> {
        let problem = if self.thread.read(|state| state.has_compacted() && state.window().started_full()) {
            Some("the context is at its limit even after compaction; raise `auto_compact_token_limit`, or offer fewer tools".into())
        } else {
            match self.compact(CompactionReason::Limit).await {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => None,
                Err(error @ TurnError::Compaction(_)) => {
                    Some(format!("{error}; the turn goes on with all of it"))
                }
                Err(error) => return Err(error),
            }
        };
        self.thread.commit(Record::NotCompacted { gives_up: problem.is_some() });
        problem.into_iter().for_each(|problem| self.turn.emit(Diagnostic::warning(problem)));
        Ok(())
    }

    /// Succeeds if the step is worth another request.
    pub(super) async fn compact_after_overflow(&mut self, overflow: &ModelError) -> Result<(), TurnError> {
        self.overflows += 1;
        if self.overflows <= COMPACTIONS_FOR_ONE_STEP
            && self.compact(CompactionReason::Overflow).await?.is_some()
        {
            return Ok(());
        }
        let message = format!(
            "compaction cannot make the request fit; shorten the input or the instructions, offer fewer tools, or \
             use a model with a larger context: {overflow}"
        );
        Err(ModelError::new(ModelErrorKind::ContextOverflow, message).into())
    }

    async fn compact(&mut self, reason: CompactionReason) -> Result<Option<Compacted>, TurnError> {
        self.thread.check_ancestors_budgets()?;
        self.attempt = None;
        compact(self.thread, self.turn, self.cancel, reason, self.overflows > 1).await
    }
}

/// `None` if nothing changed. The history is replaced at the very end, or not at all. The caller holds the turn lock.
///
/// With `is_last_try`, recent work or the tools that were found are taken to be what does not fit.
pub(crate) async fn compact(
    thread: &Live,
    turn: &TurnContext,
    cancel: &CancellationToken,
    reason: CompactionReason,
    is_last_try: bool,
) -> Result<Option<Compacted>, TurnError> {
    let (step, setup) = thread.step(turn);
    let (old, window) = thread.read(|state| (state.history(), state.window().clone()));
    let input = thread.read(|state| state.turn().map(|turn| turn.input.clone()));
    let request = keep::request(&old, input.as_ref().filter(|_| reason != CompactionReason::Requested));
    if !keep::has_past(&old, &request) {
        return Ok(None);
    }
    let (hooks, is_requested) = (thread.planner.thread_hooks(), reason == CompactionReason::Requested);
    thread.run_start_hooks(turn, cancel).await;
    let allowed = cancel.run_until_cancelled(hooks.compacting(&step, is_requested)).await;
    allowed.ok_or(TurnError::Cancelled)?.map_err(CompactionError::Other)?;
    let limit = window.limit().unwrap_or(u64::MAX);
    let size = limit.min(old.items().map(estimate_tokens).sum());
    let (recent, found) = if is_last_try { (0, size / 2) } else { (size / 4, limit / 2) };
    let step = turn.step(step.settings().clone(), old.clone());
    let compaction = Compaction::new(step, reason, request.clone(), recent, window.size(), setup.model);
    let work = AssertUnwindSafe(async { setup.compactor.compact(&compaction).await }).catch_unwind();
    let panicked = |panic: Box<_>| {
        Err(CompactionError::Other(format!("the compactor panicked{}", panic_detail(&*panic))))
    };
    let result = tokio::select! {
        biased;
        () = cancel.cancelled() => None,
        result = work => Some(result.unwrap_or_else(panicked)),
    };
    // Charged here, so that neither a failure nor a cancel hides what was spent.
    for usage in compaction.take_usage() {
        thread.commit(Record::Usage(usage));
        thread.planner.report_usage(compaction.step(), usage).await;
        turn.emit(TokenCount::new(usage, window.tokens_left()));
    }

    let mut new = result.ok_or(TurnError::Cancelled)??;
    pair_calls(&mut new);
    if new.is_empty() {
        return Err(CompactionError::Empty.into());
    }
    keep::restore_request(&old, &request, &mut new);
    let forgotten = keep::restore_searches(&old, &request, &mut new, found);
    if new == old {
        return Ok(None);
    }
    keep::restore_situation(&old, &mut new);
    let unchanged = old.iter().zip(new.iter()).take_while(|(old, new)| old == new).count();
    let mut entries = without_bound_reasoning(&new, unchanged);
    if forgotten > 0 {
        turn.emit(Diagnostic::warning(format!(
            "the tools of the oldest searches ({forgotten}) did not fit the compacted context; the model can search \
             for them again"
        )));
    }
    // A hook of a script that still runs may have added a message meanwhile.
    entries.extend(thread.read(ThreadState::history).iter().skip(old.len()).cloned());
    thread.commit(Record::History { entries, cause: Replacement::Compacted });
    let compacted = Compacted::new(window.used(), thread.read(|state| state.window().used()));
    turn.emit(EventKind::Compacted(compacted.clone()));
    if thread.has_hooks() {
        thread.start_context(StartCause::Compacted);
        let summary = thread.read(|state| match state.newest_note(Note::Summary) {
            Some(ResponseItem::Message(note)) => summary_in(&note.text()).to_owned(),
            _ => String::new(),
        });
        cancel.run_until_cancelled(hooks.compacted(&thread.step(turn).0, is_requested, &summary)).await;
    }
    Ok(Some(compacted))
}

/// A summary's note without its tags and its preface.
fn summary_in(note: &str) -> &str {
    let body = note.split_once("\n\n").or_else(|| note.split_once('\n')).map_or(note, |(_, body)| body);
    body.rsplit_once('\n').map_or(body, |(summary, _)| summary)
}
