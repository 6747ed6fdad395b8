use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::Stream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolyard_core::FatalError;
use toolyard_extension_api::{
    CancellationToken, Diagnostic, Event, Message, ModelError, Schema, StopReason, TokenUsage, TurnContext,
};

use crate::CompactionError;

/// What starts a turn. It converts from text, and from a [`Message`] that may hold images.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnInput {
    pub(crate) message: Message,
    pub(crate) output_schema: Option<Schema>,
}

impl TurnInput {
    /// Asks that the turn's answer be JSON of this shape.
    #[must_use]
    pub fn with_output_schema(self, schema: impl Into<Schema>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }
}

impl From<Message> for TurnInput {
    fn from(message: Message) -> Self {
        Self { message, output_schema: None }
    }
}

impl From<String> for TurnInput {
    fn from(text: String) -> Self {
        Message::from(text).into()
    }
}

impl From<&str> for TurnInput {
    fn from(text: &str) -> Self {
        Message::from(text).into()
    }
}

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

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Why a turn gave no answer. Every call in the history has its output all the same, so the thread can go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// The host cancelled it.
    #[error("the turn was cancelled")]
    Cancelled,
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
    /// The thread's log cannot be written. No call starts until it can, and the next turn tries again.
    #[error(transparent)]
    Log(#[from] crate::LogError),
    /// The model's client panicked, or the async runtime shut down.
    #[error("the turn stopped unexpectedly: {0}")]
    Internal(String),
}

impl TurnError {
    pub(crate) fn of_panic(panic: &(dyn Any + Send)) -> Self {
        Self::Internal(format!("the model's client panicked{}", panic_detail(panic)))
    }
}

/// A colon and the panic's message, if it has one.
pub(crate) fn panic_detail(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| Some(panic.downcast_ref::<String>()?));
    text.map(|text| format!(": {text}")).unwrap_or_default()
}

/// A running turn, and the stream of its events. Dropping it cancels the turn.
///
/// The turn does not wait for its events to be read.
#[must_use = "dropping a turn cancels it"]
pub struct Turn {
    pub(crate) context: TurnContext,
    pub(crate) cancel: CancellationToken,
    pub(crate) events: mpsc::UnboundedReceiver<Event>,
    pub(crate) task: JoinHandle<Result<Answer, TurnError>>,
}

impl Turn {
    /// The id that its events carry.
    pub fn id(&self) -> &str {
        self.context.id()
    }

    /// The next event. `None` follows the one that says that the turn has finished.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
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
}

impl Stream for Turn {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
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
