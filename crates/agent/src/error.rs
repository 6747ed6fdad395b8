use toolyard_core::FatalError;
use toolyard_extension_api::{Diagnostic, ModelError, ModelErrorKind, OpenQuestion, TurnOutcome};
use toolyard_thread::{AnswerError, Overrun, Stop};

use crate::compact::CompactionError;
use crate::log::LogError;

/// Why a turn gave no answer. The thread takes new input all the same, and the turn can [go on](crate::Thread::go_on).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// The host cancelled it.
    #[error("the turn was cancelled")]
    Cancelled,
    /// It waits for answers to these, or has [paused](crate::Thread::pause). [`Turn::outcome`](crate::Turn::outcome) gives this as no error.
    #[error("{}", waiting(.0))]
    Waiting(Vec<OpenQuestion>),
    /// A hook kept its input out, for this reason. No turn is on record, and the thread is as it was.
    #[error("the input was not sent to the model: {0}")]
    Blocked(String),
    /// A request failed, after any retries.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The conversation had to be made shorter, and that failed.
    #[error("the conversation could not be compacted: {0}")]
    Compaction(#[from] CompactionError),
    /// A tool broke an internal contract.
    #[error(transparent)]
    Fatal(#[from] FatalError),
    /// A step's plan cannot be used.
    #[error("{0}")]
    Plan(Diagnostic),
    /// The model was still calling tools after this many steps.
    #[error("the turn reached its limit of {limit} steps; send more input to go on, or raise `max_steps`")]
    #[non_exhaustive]
    StepLimit {
        /// The limit.
        limit: u32,
    },
    /// The model keeps making one call, which keeps failing in one way.
    #[error("the same call has failed {times} times in a row, in the same way; see `max_repeated_failures`")]
    #[non_exhaustive]
    RepeatedFailure {
        /// How often.
        times: u32,
    },
    /// It has spent its [`Budget`](crate::Budget), or that of the turn for which it works.
    #[error("{0}")]
    Budget(Overrun),
    /// The answer cannot be read as the type that was asked for.
    #[error(
        "the answer is no `{type_name}`: {reason}; a turn asks for a type through `TurnInput::with_output_type`"
    )]
    #[non_exhaustive]
    WrongType {
        /// The type.
        type_name: &'static str,
        /// What its parser said.
        reason: String,
    },
    /// There is nothing to go on with: the thread has had no turn, or a later one has started.
    #[error("there is no such turn to go on with; give the thread new input")]
    NoTurn,
    /// The thread's log cannot be written. No call starts until it can, and the next turn tries again.
    #[error(transparent)]
    Log(#[from] LogError),
    /// The model's client panicked, or the async runtime shut down.
    #[error("the turn stopped unexpectedly: {0}")]
    Internal(String),
}

fn waiting(questions: &[OpenQuestion]) -> String {
    let ids: Vec<_> = questions.iter().map(|question| &*question.call_id).collect();
    if ids.is_empty() {
        return "the turn has paused; go on with it".into();
    }
    format!("the turn waits for answers to `{}`; answer, and go on", ids.join("`, `"))
}

impl From<Stop> for TurnError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Steps(limit) => Self::StepLimit { limit },
            Stop::Repeats(times) => Self::RepeatedFailure { times },
            Stop::Budget(overrun) => Self::Budget(overrun),
            Stop::Misfit(fault) => {
                let message = format!(
                    "the model's answer keeps missing the output schema: {fault}; simplify the schema, or use another model"
                );
                ModelError::new(ModelErrorKind::UnmetSchema, message).into()
            }
        }
    }
}

pub(crate) fn outcome_of<T>(result: &Result<T, TurnError>) -> TurnOutcome {
    match result {
        Ok(_) => TurnOutcome::Completed,
        Err(TurnError::Cancelled) => TurnOutcome::Cancelled,
        Err(TurnError::Waiting(_)) => TurnOutcome::Waiting,
        Err(_) => TurnOutcome::Failed,
    }
}

/// Why [`Thread::answer`](crate::Thread::answer) failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// The answer fits no open question, and nothing has changed.
    #[error(transparent)]
    Refused(#[from] AnswerError),
    /// The answer cannot be written, and its question is still open.
    #[error(transparent)]
    Log(#[from] LogError),
}
