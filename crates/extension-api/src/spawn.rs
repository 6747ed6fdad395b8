//! Threads that work for other threads.

use std::sync::Arc;

use async_trait::async_trait;
use toolyard_protocol::{History, Message};
use toolyard_tools::{CancellationToken, Capability, StepContext, ThreadContext, ToolError};

/// Starts threads on behalf of a thread. The agent lends one to every thread.
///
/// A child stands one level deeper than its parent, and has no tool or permission that its parent lacks.
#[async_trait]
pub trait AgentSpawner: Send + Sync + 'static {
    /// Makes a child of the thread of `parent`. It does nothing until it is run.
    async fn spawn(
        &self,
        parent: &StepContext,
        options: ChildOptions,
    ) -> Result<Arc<dyn ChildThread>, ToolError>;
}

/// Describes a child. What is not set comes from its parent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChildOptions {
    /// The name of its role.
    pub role: String,
    /// The conversation that it starts with.
    pub history: History,
    /// The name of another model, among those that the host offers to children.
    pub model: Option<String>,
    /// Standing instructions, which follow its parent's.
    pub instructions: Option<String>,
    /// The id of an earlier child of this parent, to continue. Its log replaces `history`, if threads are logged.
    pub resume: Option<String>,
}

impl ChildOptions {
    /// A child with this role, and none of its parent's conversation.
    pub fn new(role: impl Into<String>) -> Self {
        Self { role: role.into(), history: History::new(), model: None, instructions: None, resume: None }
    }
}

/// A thread that works for another. It ends when the last handle is dropped.
#[async_trait]
pub trait ChildThread: Send + Sync + 'static {
    /// Its id, its data and its capabilities, among them its [`Inbox`].
    fn context(&self) -> &ThreadContext;

    /// A snapshot of its conversation.
    fn history(&self) -> History;

    /// Runs a turn, after any that were started before, and gives the text of the answer.
    ///
    /// After `cancel` fires, this ends with an error once each call has its output. Dropping the future cancels too.
    async fn run(&self, input: Message, cancel: CancellationToken) -> Result<String, ToolError>;
}

/// Takes messages for a thread. The agent lends one to every thread, and holding it does not keep the thread alive.
pub trait Inbox: Send + Sync + 'static {
    /// Adds `message` to the thread's next step, of this turn or of a later one. It starts no turn.
    fn post(&self, message: Message);

    /// Adds `message` to the next step of the running turn. With no turn running, the message comes back.
    fn steer(&self, message: Message) -> Result<(), Message>;
}

impl Capability for dyn AgentSpawner {}
impl Capability for dyn Inbox {}
