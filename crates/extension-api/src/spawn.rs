//! Threads that work for other threads.

use std::sync::Arc;

use async_trait::async_trait;
use toolyard_protocol::{History, Message};
use toolyard_tools::{CancellationToken, Capability, StepContext, ThreadContext, ToolError};

/// Starts threads on behalf of a thread. The agent lends one to every thread.
///
/// A child stands one level deeper than its parent, and has no tool or permission that its parent lacks.
///
/// To start children elsewhere, lend your own.
///
/// | What | In a child |
/// |---|---|
/// | Role | Its own name, one level deeper, with its parent's list of allowed tools and tool mode. A policy that goes by a role's name sees the child's |
/// | Features, collaboration mode | Its parent's, at each step |
/// | Situation, `control` | Its parent's, as the child starts |
/// | Capabilities, and values given by `ThreadOptions::data` | Shared with its parent |
/// | Approvals, grants and other data that the parent gained | None |
/// | Model | Its parent's, or one offered by `AgentBuilder::child_model`. Tools that depend on the model follow the child's |
/// | Events | They reach its ancestors' `on_event` listeners with its own thread id, and no ancestor's `Turn` |
/// | Spending | Counts against its ancestors' budgets |
/// | The mark of outside content | Passes down with a history or a task, and up with an answer or a history. A message to an `Inbox` brings it if the receiver's parent or any open child has it |
/// | End | When its last handle is dropped. The end of its parent cancels its turn |
///
/// `ChildOptions::resume` takes only a closed child of the same parent.
#[async_trait]
pub trait AgentSpawner: Send + Sync + 'static {
    /// Makes a child of the thread of `parent`. It does nothing until it is run.
    async fn spawn(
        &self,
        parent: &StepContext,
        options: ChildOptions,
    ) -> Result<Arc<dyn ChildThread>, ToolError>;

    /// The ids of the children that worked or waited when the thread of `parent` last stopped, and are not open.
    /// Whoever started one should [resume](ChildOptions::resume) it before the step, and have it [go on](ChildThread::go_on).
    fn unfinished(&self, parent: &StepContext) -> Vec<String> {
        let _ = parent;
        Vec::new()
    }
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
    /// Whether it leaves questions open if its parent does. They are then listed and answered through the parent.
    ///
    /// Set it only if you [hold](ChildThread::hold) the child while it works, wait for it in
    /// [`resting`](toolyard_tools::ToolInvocation::resting), and take up those that are [unfinished](AgentSpawner::unfinished).
    pub may_wait: bool,
}

impl ChildOptions {
    /// A child with this role, and none of its parent's conversation.
    pub fn new(role: impl Into<String>) -> Self {
        Self {
            role: role.into(),
            history: History::new(),
            model: None,
            instructions: None,
            resume: None,
            may_wait: false,
        }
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

    /// Like [`Self::run`], for a turn that is unfinished.
    async fn go_on(&self, cancel: CancellationToken) -> Result<String, ToolError> {
        let _ = cancel;
        Err(ToolError::respond("this agent cannot go on with a turn"))
    }

    /// Keeps its parent from being put aside while it works, until the guard is dropped. Take it before the turn's task
    /// is spawned, and drop it once the parent has been told the result.
    fn hold(&self) -> Box<dyn Send + Sync> {
        Box::new(())
    }
}

/// Takes messages for a thread. The agent lends one to every thread, and holding it does not keep the thread alive.
pub trait Inbox: Send + Sync + 'static {
    /// Adds `message` to the thread's next step, of this turn or of a later one. It starts no turn.
    fn post(&self, message: Message);

    /// [`Self::post`], unless the thread has had input with this `id`, also before a resume.
    fn post_once(&self, id: &str, message: Message) {
        let _ = id;
        self.post(message);
    }

    /// Adds `message` to the next step of the running turn. With no turn running, the message comes back.
    fn steer(&self, message: Message) -> Result<(), Message>;
}

impl Capability for dyn AgentSpawner {}
impl Capability for dyn Inbox {}
