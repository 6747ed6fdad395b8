use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use toolyard_extension_api::{CancellationToken, Event, OpenQuestion, StopReason, TokenUsage};

use crate::error::TurnError;
use crate::feed::Reader;

/// How a completed turn came out. It prints as its text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The last message of the last response. Empty if that had none.
    pub text: String,
    /// Why that response ended. Unless the model had finished, the text may be cut short.
    pub stop: StopReason,
    /// What all responses of the turn cost.
    pub usage: TokenUsage,
}

impl Answer {
    /// Reads the text as the JSON of a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, TurnError> {
        serde_json::from_str(&self.text).map_err(|error| TurnError::WrongType {
            type_name: std::any::type_name::<T>(),
            reason: error.to_string(),
        })
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// How far a turn has come without an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// To its end.
    Answered(Answer),
    /// To these questions, or to a [pause](crate::Thread::pause). Nothing runs, so the thread can be dropped, and resumed by any process that has its store.
    Waiting(Vec<OpenQuestion>),
}

/// A running turn, and the stream of its events. Dropping it cancels the turn.
///
/// Read the events, or await its end. With 1 MiB of them unread it drops progress, and with 4 MiB it pauses.
#[must_use = "dropping a turn cancels it"]
pub struct Turn {
    pub(crate) id: String,
    pub(crate) cancel: CancellationToken,
    pub(crate) events: Reader,
    pub(crate) task: JoinHandle<Result<Answer, TurnError>>,
    /// Keeps its thread open.
    pub(crate) _thread: Arc<DropGuard>,
}

impl Turn {
    /// The id that its events carry.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The next event. `None` follows the one that says that the turn has finished.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.next().await
    }

    /// Stops the response and the calls. Events go on until each call has its output.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// A token by which another task can cancel it.
    pub fn cancellation(&self) -> CancellationToken {
        self.cancel.clone()
    }

    /// Waits for its end, and discards the events that have not been read.
    pub async fn finish(mut self) -> Result<Answer, TurnError> {
        self.events.close();
        (&mut self.task).await.unwrap_or_else(|error| Err(TurnError::Internal(error.to_string())))
    }

    /// [`Self::finish`], for a thread that [waits for answers](crate::AgentBuilder::wait_for_answers).
    pub async fn outcome(self) -> Result<Outcome, TurnError> {
        match self.finish().await {
            Err(TurnError::Waiting(questions)) => Ok(Outcome::Waiting(questions)),
            result => result.map(Outcome::Answered),
        }
    }

    /// [`Self::finish`], for a turn whose input [asked for a `T`](crate::TurnInput::with_output_type).
    pub async fn typed<T: DeserializeOwned>(self) -> Result<T, TurnError> {
        self.finish().await?.parse()
    }
}

impl Stream for Turn {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll(context)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !self.task.is_finished() {
            self.cancel.cancel();
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("id", &self.id()).finish_non_exhaustive()
    }
}
