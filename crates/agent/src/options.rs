use std::fmt;
use std::sync::{Arc, Weak};

use toolyard_extension_api::{
    Capability, CollaborationMode, Event, History, ModelClient, Role, StepContext, ThreadBuilder,
};

use crate::agent::Setup;
use crate::log::{Journal, Past, replay};
use crate::{Agent, Control, LogError, Thread};

/// Describes a thread before it starts. What is not set comes from the agent.
#[must_use]
pub struct ThreadOptions {
    pub(crate) agent: Agent,
    pub(crate) context: ThreadBuilder,
    pub(crate) history: History,
}

impl ThreadOptions {
    pub(crate) fn new(agent: Agent) -> Self {
        Self { context: agent.planner.thread(), agent, history: History::new() }
    }

    /// Sets the id, in place of a new UUID.
    pub fn id(self, id: impl Into<Arc<str>>) -> Self {
        Self { context: self.context.id(id), ..self }
    }

    /// Continues a conversation. A call in it that has no output is closed as interrupted, and never run.
    pub fn history(self, history: History) -> Self {
        Self { history, ..self }
    }

    /// Uses another model.
    pub fn model(mut self, model: impl ModelClient) -> Self {
        self.agent.setup.set_model(Arc::new(model));
        self
    }

    /// Replaces the standing instructions.
    pub fn instructions(mut self, instructions: impl Into<Arc<str>>) -> Self {
        self.agent.setup.instructions = Some(instructions.into());
        self
    }

    /// Replaces the [situation](crate::AgentBuilder::situation).
    pub fn situation(mut self, situation: impl Into<Arc<str>>) -> Self {
        self.agent.setup.situation = Some(situation.into());
        self
    }

    /// Adds a [say over each request](crate::AgentBuilder::control), after the agent's.
    pub fn control(mut self, control: impl Fn(&StepContext, &mut Control) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.agent.setup.controllers).push(Arc::new(control));
        self
    }

    /// Sets a switch, given as a [`Feature`](toolyard_extension_api::Feature) or by its key.
    pub fn feature(mut self, feature: impl AsRef<str>, enabled: bool) -> Self {
        self.agent.setup.settings_mut().features.set(feature, enabled);
        self
    }

    /// Sets what the thread is for.
    pub fn role(mut self, role: Role) -> Self {
        self.agent.setup.settings_mut().role = role;
        self
    }

    /// Sets whether the model is to act or only to plan.
    pub fn collaboration_mode(mut self, mode: CollaborationMode) -> Self {
        self.agent.setup.settings_mut().collaboration_mode = mode;
        self
    }

    /// Lends a service to this thread's tools, in place of the agent's of the same type.
    pub fn capability<T: Capability + ?Sized>(self, capability: Arc<T>) -> Self {
        Self { context: self.context.capability(capability), ..self }
    }

    /// Puts a value in the thread's data, where extensions find it by its type. Its children share the value.
    pub fn data<T: Send + Sync + 'static>(self, value: T) -> Self {
        Self { context: self.context.data(value), ..self }
    }

    /// Adds a listener to the events of all its turns, and of its descendants', which carry their own thread's id. It
    /// is called on the task that emits, so it must not block.
    pub fn on_event(self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { context: self.context.on_event(listener), ..self }
    }

    /// Keeps the thread and its children out of the agent's [`ThreadStore`](crate::ThreadStore).
    pub fn ephemeral(mut self) -> Self {
        self.agent.setup.store = None;
        self
    }

    /// Starts the thread.
    pub fn start(self) -> Thread {
        Thread::new(
            self.agent,
            self.context,
            Past { history: self.history, ..Past::default() },
            None,
            Weak::new(),
        )
    }

    /// Continues the thread `id` from the agent's [`ThreadStore`](crate::ThreadStore), with these options and on any
    /// model. The id and the history are the log's, whatever was set here.
    ///
    /// A call with no recorded outcome gets an output that says so, and is never run again. A torn last record is
    /// dropped, with a warning among the next turn's events. The log has this one writer until the thread is dropped.
    ///
    /// A thread that was another's child keeps the name of its role and its depth.
    pub async fn resume(mut self, id: &str) -> Result<Thread, LogError> {
        let (past, journal) = open_log(&self.agent.setup, id).await?;
        if let Some(lineage) = &past.lineage {
            let role = &mut self.agent.setup.settings_mut().role;
            *role = role.child(&lineage.role).with_depth(lineage.depth.max(role.depth()));
        }
        Ok(Thread::new(self.agent, self.context.id(id), past, Some(journal), Weak::new()))
    }
}

pub(crate) async fn open_log(setup: &Setup, id: &str) -> Result<(Past, Journal), LogError> {
    let store = setup.store.clone().ok_or(LogError::NoStore)?;
    let (log, bytes) = store.open(id).await?;
    let (past, repair) = replay(&store.location(id), &bytes)?;
    Ok((past, Journal::new(store, id, Some(log), repair)))
}

impl fmt::Debug for ThreadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadOptions").field("context", &self.context).finish_non_exhaustive()
    }
}
