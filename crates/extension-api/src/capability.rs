//! Services that tools ask for by type, as in `call.capability::<dyn Clock>()`.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use serde_json::Value;
use toolyard_protocol::{CallSource, call_note_key};
use toolyard_tools::{Capability, ToolError, ToolInvocation};

/// The time, as tools see it. Tests lend one that they control.
#[async_trait]
pub trait Clock: Send + Sync + 'static {
    /// The present moment.
    fn now(&self) -> SystemTime;

    /// Waits for `duration`.
    async fn sleep(&self, duration: Duration);
}

/// The machine's clock, for tools to use where the host has lent none.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// The thread's context window. The agent lends one to every thread.
#[async_trait]
pub trait ContextBudget: Send + Sync + 'static {
    /// The tokens left before the context counts as full. `None` if no limit applies.
    ///
    /// While a response is streaming, this waits to learn what it cost.
    async fn tokens_left(&self) -> Option<u64>;

    /// Asks that the next request start a new window, without the conversation so far.
    fn request_new_window(&self);
}

/// Keeps the whole of an output that is about to be cut.
#[async_trait]
pub trait OutputStore: Send + Sync + 'static {
    /// Keeps `text`, and gives the sentence that tells the model how to fetch it.
    async fn keep(&self, call: &ToolInvocation, text: String) -> Result<String, ToolError>;
}

/// Small values that an extension keeps with a thread, and finds again when the thread is resumed.
///
/// The agent lends one to every thread. Without a thread log, the values last as long as the thread does.
#[async_trait]
pub trait SavedState: Send + Sync + 'static {
    /// The value last saved under `key`.
    fn get(&self, key: &str) -> Option<Value>;

    /// Saves `value` under `key`, which should start with the extension's name. [`Self::get`] gives the value from
    /// now on, even if the store could not take it yet. One that is nested 120 levels deep is refused.
    async fn set(&self, key: &str, value: Value) -> Result<(), ToolError>;

    /// Like [`Self::set`], but the value reaches the store only with the thread's next write, and so costs none. In a
    /// turn one always follows. By default it is [`Self::set`].
    async fn set_later(&self, key: &str, value: Value) -> Result<(), ToolError> {
        self.set(key, value).await
    }
}

/// Reads the [`SavedState`] of threads that need not be open, for an extension that answers its host.
///
/// The agent lends one, before it installs any extension. It reads every tenant's threads.
#[async_trait]
pub trait SavedThreads: Send + Sync + 'static {
    /// The value that the store has for each of `keys`, all from one moment. A thread that it lacks has none.
    async fn get(&self, thread_id: &str, keys: &[&str]) -> Result<Vec<Option<Value>>, ToolError>;
}

impl dyn SavedState {
    /// Leaves a note for the case that the host dies during `call`, such as where its results so far are. The output
    /// that a resume gives the call then ends with it.
    pub async fn leave_note(&self, call: &ToolInvocation, note: &str) -> Result<(), ToolError> {
        let in_history = match call.source() {
            CallSource::Nested { parent_call_id, .. } => parent_call_id,
            _ => call.call_id(),
        };
        self.set(&call_note_key(in_history), call.thread().secrets().mask(note).into()).await
    }
}

impl Capability for dyn Clock {}
impl Capability for dyn SavedState {}
impl Capability for dyn SavedThreads {}
impl Capability for dyn ContextBudget {}
impl Capability for dyn OutputStore {}
