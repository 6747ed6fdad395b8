//! How a turn starts, goes on and ends.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::FutureExt;
use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::telemetry::TurnSpan;
use toolyard_extension_api::{
    CancellationToken, Diagnostic, GrantScope, Grants, TokenUsage, TurnContext, TurnFinished, TurnOutcome,
    TurnStarted,
};
use toolyard_thread::{FinalAnswer, Note, Record, ThreadState, TurnStart};
use tracing::Instrument;

use super::run::Run;
use super::updates::{state_situation, state_terms};
use crate::error::{TurnError, outcome_of};
use crate::feed::Feed;
use crate::input::TurnInput;
use crate::live::Live;
use crate::log::Reach;
use crate::sync::panic_detail;
use crate::turn::Answer;

const ABORTED: &str = "The user stopped the last turn. A call that was aborted may have done part of its work, so check \
                       before you repeat it.";

pub(crate) enum Work {
    Start(TurnInput),
    GoOn,
}

/// Runs a turn once it has the thread's `turn_lock`. `cancel` is its own token, and fires when it stops.
///
/// The caller has counted it among the thread's open turns. Its span starts now, under the caller's.
pub(crate) fn drive<TurnLock>(
    thread: Arc<Live>,
    turn: TurnContext,
    cancel: CancellationToken,
    feed: Feed,
    turn_lock: impl Future<Output = TurnLock>,
    work: Work,
) -> impl Future<Output = Result<Answer, TurnError>> {
    let settings = Arc::clone(&lock(&thread.session).setup.settings);
    let traced = TurnSpan::begin(&turn, settings);
    let span = traced.span();
    take_turn(thread, turn, cancel, feed, turn_lock, work, traced).instrument(span)
}

async fn take_turn<TurnLock>(
    thread: Arc<Live>,
    turn: TurnContext,
    cancel: CancellationToken,
    feed: Feed,
    turn_lock: impl Future<Output = TurnLock>,
    work: Work,
    span: TurnSpan,
) -> Result<Answer, TurnError> {
    let end_of_turn = cancel.clone().drop_guard();
    // The lock first, so that a turn which is cancelled at once still records its input.
    let turn_lock = tokio::select! {
        biased;
        turn_lock = turn_lock => Some(turn_lock),
        () = cancel.cancelled() => None,
    };
    turn.emit(TurnStarted::new());
    let (thread, turn) = (&thread, &turn);
    let mut run = Run {
        thread,
        turn,
        cancel: &cancel,
        feed: &feed,
        takes_input: true,
        attempt: None,
        overflows: 0,
        calls: None,
        parse: None,
        heard_at: None,
    };
    let (result, usage) = match turn_lock {
        Some(_) => run.stretch(work).await,
        None => (Err(TurnError::Cancelled), TokenUsage::default()),
    };
    run.refuse_input();
    drop(end_of_turn);

    let mut finished = TurnFinished::new(outcome_of(&result), usage);
    thread.planner.finish_turn(turn, finished.outcome).await;
    finished.stop = result.as_ref().ok().map(|answer| answer.stop);
    finished.error = failure(&result);
    let error = result.as_ref().err().filter(|_| finished.outcome == TurnOutcome::Failed);
    span.end(finished.outcome, error.map(|error| (error_type(error), error as _)));
    turn.emit(finished);
    result.map(|FinalAnswer { text, stop, .. }| Answer { text, stop, usage })
}

impl Run<'_> {
    async fn stretch(&mut self, work: Work) -> (Result<FinalAnswer, TurnError>, TokenUsage) {
        let thread = self.thread;
        thread.announce(self.turn, self.cancel).await;
        let is_repeat =
            |input: &TurnInput| input.id.as_ref().is_some_and(|id| thread.read(|state| state.has_input(id)));
        match work {
            Work::Start(input) if !is_repeat(&input) => {
                if let Err(error) = self.start(input).await {
                    return (Err(error), TokenUsage::default());
                }
            }
            _ if thread.read(|state| state.turn().is_none_or(|turn| turn.id != self.turn.id())) => {
                return (Err(TurnError::NoTurn), TokenUsage::default());
            }
            _ if thread.read(ThreadState::can_go_on) => self.go_on().await,
            _ => {
                let answer = thread.read(|state| state.final_answer().cloned()).ok_or(TurnError::NoTurn);
                return (self.synced(answer).await, thread.read(ThreadState::turn_usage));
            }
        }
        lock(&thread.session).running_since = Some(Instant::now());
        let result = AssertUnwindSafe(self.announced_steps()).catch_unwind().await;
        let result = result.unwrap_or_else(|panic| {
            Err(TurnError::Internal(format!("it panicked{}", panic_detail(&*panic))))
        });
        (self.end(result).await, thread.read(ThreadState::turn_usage))
    }

    async fn start(&mut self, input: TurnInput) -> Result<(), TurnError> {
        let thread = self.thread;
        thread.run_start_hooks(self.turn, self.cancel).await;
        let context = thread.vet(self.turn, self.cancel, &input.message).await?;
        let mut start = TurnStart::new(self.turn.id(), self.fitted(input.message).await);
        (start.at, start.input_id, start.output_schema) = (now(), input.id, input.output_schema);
        (start.rules, self.parse) = (thread.setup().rules, input.parse);
        if thread.read(ThreadState::wants_new_window) {
            self.empty_window();
        }
        state_situation(thread);
        state_terms(thread, &thread.step(self.turn).0, self.cancel).await;
        thread.add_start_context();
        let early = std::mem::take(&mut lock(&thread.session).early_input);
        for message in thread.read(|state| state.inbox().iter().take(early).cloned().collect::<Vec<_>>()) {
            self.take(message).await;
        }
        // Work that an earlier process left unfinished goes on only with its own turn.
        let working = thread.read(|state| state.working_children().map(str::to_owned).collect::<Vec<_>>());
        let lapsed: Vec<_> =
            working.into_iter().filter(|id| !lock(&thread.session).children.contains_key(id)).collect();
        lapsed.into_iter().for_each(|id| thread.commit(Record::ChildWorks { thread: id, works: false }));
        thread.commit_all([Record::TurnStarted(start)].into_iter().chain(context));
        Ok(())
    }

    async fn go_on(&mut self) {
        self.thread.run_start_hooks(self.turn, self.cancel).await;
        self.thread.commit(Record::TurnResumed { at: now(), rules: self.thread.setup().rules });
        let grants = self.thread.read(|state| state.grants(GrantScope::Turn).to_vec());
        grants.into_iter().for_each(|grant| Grants::add(self.turn.data(), grant));
    }

    async fn announced_steps(&mut self) -> Result<FinalAnswer, TurnError> {
        self.thread.report_warnings(self.turn);
        self.thread.ledger.write(Reach::Store).await?;
        // Before the loop, so that what an observer posts is in the first request.
        let (step, _) = self.thread.step(self.turn);
        self.cancel.run_until_cancelled(self.thread.planner.announce_turn(&step)).await;
        let (thread, turn, cancel) = (self.thread, self.turn, self.cancel);
        if !thread.vets_input() {
            return self.steps().await;
        }
        let is_over = CancellationToken::new();
        let steps = async {
            let result = self.steps().await;
            self.refuse_input();
            is_over.cancel();
            result
        };
        tokio::join!(steps, thread.vet_steered(turn, cancel, &is_over)).0
    }

    async fn end(&mut self, result: Result<FinalAnswer, TurnError>) -> Result<FinalAnswer, TurnError> {
        let (thread, mut outcome) = (self.thread, outcome_of(&result));
        if let Some(mut calls) = self.calls.take() {
            calls.halt.cancel();
            calls.dispatcher.finished().await;
        }
        self.refuse_input();
        if outcome == TurnOutcome::Cancelled
            && thread.closing.is_cancelled()
            && (thread.is_pausing() || thread.read(ThreadState::has_open_calls))
        {
            outcome = TurnOutcome::Waiting;
        }
        // Calls that are open stay so, for the turn to go on with. Only a cancel gives them up, and closing is none.
        if outcome == TurnOutcome::Cancelled
            || (outcome == TurnOutcome::Failed && !thread.read(ThreadState::has_open_calls))
        {
            // Now, or the next turn's reset would take the input below with it, unread.
            if thread.read(ThreadState::wants_new_window) {
                self.new_window();
            }
            for message in thread.read(|state| state.inbox().clone()) {
                self.take(message).await;
            }
        }
        if outcome == TurnOutcome::Cancelled {
            self.say(Note::Aborted, ABORTED);
            // No observer can stop the children that an earlier process left waiting or at work.
            let left = thread.read(|state| {
                let all = state.waiting_children().map(|(id, _)| id).chain(state.working_children());
                all.map(str::to_owned).collect::<Vec<_>>()
            });
            let is_elsewhere = |id: &&String| {
                !thread.closing.is_cancelled() && !lock(&thread.session).children.contains_key(*id)
            };
            left.iter().filter(is_elsewhere).for_each(|id| thread.release_child(id));
        }
        thread.record_time();
        let error = failure(&result).map(|error| thread.context.secrets().mask(&error).into_owned());
        thread.commit(Record::TurnEnded { at: now(), outcome, error });
        thread.ledger.summarize(thread.context.id());
        // One of them may be pausing.
        thread.ancestors().for_each(|ancestor| ancestor.ledger.wake());
        {
            let mut session = lock(&thread.session);
            (session.running_since, session.early_input) = (None, thread.read(|state| state.inbox().len()));
        }
        self.synced(result).await
    }

    /// A turn that has failed already keeps its own error. One whose questions are not on record cannot wait.
    async fn synced(&self, result: Result<FinalAnswer, TurnError>) -> Result<FinalAnswer, TurnError> {
        match (self.thread.ledger.write(Reach::Disk).await, &result) {
            (Err(error), Ok(_) | Err(TurnError::Waiting(_))) => return Err(error.into()),
            (Ok(()), _) | (_, Err(TurnError::Log(_))) => {}
            (Err(error), _) => self.turn.emit(Diagnostic::warning(error.to_string())),
        }
        result
    }
}

fn failure(result: &Result<FinalAnswer, TurnError>) -> Option<String> {
    result.as_ref().err().filter(|_| outcome_of(result) == TurnOutcome::Failed).map(ToString::to_string)
}

fn error_type(error: &TurnError) -> &'static str {
    match error {
        TurnError::Blocked(_) => "blocked",
        TurnError::Model(_) => "model",
        TurnError::Compaction(_) => "compaction",
        TurnError::Fatal(_) => "fatal_tool",
        TurnError::Plan(_) => "plan",
        TurnError::StepLimit { .. } => "step_limit",
        TurnError::RepeatedFailure { .. } => "repeated_failure",
        TurnError::Budget(_) => "budget",
        TurnError::NoTurn => "no_turn",
        TurnError::Log(_) => "log",
        _ => "internal",
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
