//! A thread's own view of its tree.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard_extension_api::{
    AgentSpawner, ChildOptions, Clock, Diagnostic, FunctionCallError, Inbox, Message, MessageRole,
    ResponseItem, StepContext, SystemClock, ThreadContext, ToolError, ToolInvocation,
};

use super::state::{Link, Node};
use super::{AgentRef, State, Status, Tree, driver};
use crate::gate::{Family, Settings};
use crate::saved::SavedChild;
use crate::shared::child_options;

/// Kept in the data of each thread of a tree.
pub(crate) struct Membership {
    tree: Arc<Tree>,
    pub(crate) me: AgentRef,
}

/// An agent to be started.
pub(crate) struct NewAgent {
    pub(crate) family: Family,
    /// Without one, it goes by its thread's id.
    pub(crate) name: Option<String>,
    pub(crate) options: ChildOptions,
    pub(crate) task: Option<Message>,
}

/// Slots under the tree's cap, which are given back on drop.
pub(crate) struct Reservation {
    tree: Arc<Tree>,
    pub(crate) slots: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.tree.read().reserved -= self.slots;
    }
}

impl Membership {
    /// A thread that has none is the root of a new tree.
    pub(crate) fn of(thread: &ThreadContext, settings: &Arc<Settings>) -> Arc<Self> {
        thread.data().get_or_init(|| {
            let root = Node::new("/root".to_owned(), None, thread.capabilities().get::<dyn Inbox>());
            let state = State { nodes: vec![root], settings: Arc::clone(settings), reserved: 0 };
            let tree = Arc::new(Tree { state: Mutex::new(state), changed: Default::default() });
            Self { tree, me: AgentRef::ROOT }
        })
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.tree.read())
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.tree.change(change)
    }

    /// Takes up to `wanted` free slots. It does not wait for one, since its holder may be waiting for this thread.
    pub(crate) fn reserve(&self, family: Family, wanted: usize) -> Result<Reservation, ToolError> {
        let mut state = self.tree.read();
        state.check_free_slot(family)?;
        let slots = wanted.min(state.free_slots());
        state.reserved += slots;
        Ok(Reservation { tree: Arc::clone(&self.tree), slots })
    }

    /// Starts a child, or opens a closed one again.
    pub(crate) async fn spawn(&self, step: &StepContext, new_agent: NewAgent) -> Result<AgentRef, ToolError> {
        let NewAgent { family, name, options, task } = new_agent;
        let spawner = step.capability::<dyn AgentSpawner>().ok_or("the host has lent no `AgentSpawner`")?;
        self.read(|state| self.admit(state, family, name.as_deref().or(options.resume.as_deref())))?;
        let (model, is_new) = (options.model.clone(), options.resume.is_none());
        let thread = spawner.spawn(step, options).await?;
        let context = thread.context();
        if is_new {
            SavedChild::save(step, context.id(), model, name.clone()).await;
        }
        let name = name.unwrap_or_else(|| context.id().to_owned());
        self.change(|state| {
            // Again, because other agents went on meanwhile.
            let agent = self.admit(state, family, Some(&name))?.unwrap_or_else(|| {
                state.nodes.push(Node::new(name, None, None));
                AgentRef(state.nodes.len() - 1)
            });
            context.data().insert(Self { tree: Arc::clone(&self.tree), me: agent });
            let node = &mut state[agent];
            node.link = Some(Link { parent: self.me, family, limit: step.model().truncation_policy });
            node.inbox = context.capabilities().get::<dyn Inbox>();
            node.thread = Some(Arc::clone(&thread));
            node.status = Status::PendingInit;
            if let Some(task) = task {
                driver::assign(&self.tree, state, agent, task)?;
            }
            Ok(agent)
        })
    }

    /// Opens the children that worked or waited when the thread last stopped, and has their turns go on.
    ///
    /// One that is out of reach for now fails the turn. One that is lost costs a warning, and its thread gives it up.
    pub(crate) async fn take_up_unfinished(
        step: &StepContext,
        settings: &Arc<Settings>,
    ) -> Result<(), ToolError> {
        let unfinished = step.capability::<dyn AgentSpawner>().map(|spawner| spawner.unfinished(step));
        for id in unfinished.unwrap_or_default() {
            match Self::take_up(step, settings, &id).await.map_err(FunctionCallError::from) {
                Ok(()) => {}
                Err(FunctionCallError::Fatal(cause)) => return Err(ToolError::respond(cause)),
                Err(error) => {
                    step.turn().emit(Diagnostic::warning(format!("agent {id} cannot go on: {error}")))
                }
            }
        }
        Ok(())
    }

    async fn take_up(step: &StepContext, settings: &Arc<Settings>, id: &str) -> Result<(), ToolError> {
        let Some(saved) = SavedChild::load(step, id).transpose()? else { return Ok(()) };
        let mut options = child_options(settings, saved.model)?;
        options.resume = Some(id.to_owned());
        let family = if saved.path.is_some() { Family::V2 } else { Family::V1 };
        let membership = Self::of(step.thread(), settings);
        let agent =
            membership.spawn(step, NewAgent { family, name: saved.path, options, task: None }).await?;
        membership.change(|state| driver::go_on(&membership.tree, state, agent));
        Ok(())
    }

    /// Gives the place of a closed agent of this name, if there is one.
    fn admit(
        &self,
        state: &State,
        family: Family,
        name: Option<&str>,
    ) -> Result<Option<AgentRef>, ToolError> {
        let known = name.and_then(|name| state.find(name));
        let limit = state.settings.max_spawns;
        match known.map(|agent| &state[agent]) {
            _ if state[self.me].is_closed() => Err(ToolError::respond("You have been closed.")),
            Some(node) if node.thread.is_some() || family == Family::V2 => {
                Err(ToolError::respond(format!("agent path `{}` already exists", node.name)))
            }
            None if state.nodes.len() > limit => Err(ToolError::respond(format!(
                "The limit on agents in one conversation, `agents.max_spawns`, is {limit} and has been reached. \
                 Give the task to an agent that you have started before."
            ))),
            _ => state.check_free_slot(family).map(|()| known),
        }
    }

    pub(crate) fn assign(&self, state: &mut State, agent: AgentRef, task: Message) -> Result<(), ToolError> {
        driver::assign(&self.tree, state, agent, task)
    }

    /// Waits until an agent and those below it have wound up the turns that were cancelled.
    pub(crate) async fn stopped(&self, call: &ToolInvocation, top: AgentRef) {
        let stopping = |node: &Node| node.turn.as_ref().is_some_and(|turn| turn.is_cancelled());
        let done = |state: &mut State| {
            (!state.below(top).chain([top]).any(|agent| stopping(&state[agent]))).then_some(())
        };
        call.untimed(self.tree.until(done)).await;
    }

    /// Waits, off the call's own time-out, until `ready` gives something or `timeout` has passed.
    pub(crate) async fn wait<T>(
        &self,
        call: &ToolInvocation,
        timeout: Duration,
        ready: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        let clock = call.capability::<dyn Clock>().unwrap_or_else(|| Arc::new(SystemClock));
        call.resting(async {
            tokio::select! {
                biased;
                result = self.tree.until(ready) => Some(result),
                () = clock.sleep(timeout) => None,
            }
        })
        .await
    }

    /// Notes what this step has read, so that a wait does not end for old news.
    pub(crate) fn before_step(&self, step: &StepContext) {
        let mut state = self.tree.read();
        let mut fresh = step.history().items().rev().map_while(|item| match item {
            ResponseItem::Message(message) if message.role == MessageRole::User => Some(message),
            _ => None,
        });
        state[self.me].unread.take_if(|unread| fresh.any(|message| message == unread));
    }

    pub(crate) fn interrupt_descendants(&self) {
        self.change(|state| state.interrupt_below(self.me));
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.me != AgentRef::ROOT {
            return;
        }
        let tree = Arc::clone(&self.tree);
        let close = move || tree.change(|state| state.close(AgentRef::ROOT));
        // A child that posts to the root holds the tree's lock, and may be the last to let go of the root.
        let is_locked = self.tree.state.try_lock().is_err();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if is_locked => drop(runtime.spawn(async move { close() })),
            _ => close(),
        }
    }
}
