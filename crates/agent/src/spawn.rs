//! Children: the spawner that the agent lends, and what ties a thread to its relatives.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use toolyard_extension_api::{
    AgentSpawner, CancellationToken, ChildOptions, ChildThread, History, Message, StepContext, ThreadBuilder,
    ThreadContext, ToolError, async_trait,
};

use crate::agent::Setup;
use crate::log::{Journal, Lineage, Past};
use crate::options::open_log;
use crate::thread::Shared;
use crate::{Agent, LogError, Thread, lock};

/// A thread's relatives. It keeps none of them alive.
pub(crate) struct Family {
    /// What the host gave this thread, and nothing that it gained since, such as approvals.
    template: ThreadBuilder,
    parent: Weak<Shared>,
    children: Mutex<HashMap<String, Known>>,
    /// Fires once the thread is gone, and its log is free.
    ended: CancellationToken,
}

#[derive(Clone)]
struct Known {
    handle: Weak<Child>,
    ended: CancellationToken,
}

impl Family {
    pub(crate) fn new(template: ThreadBuilder, parent: Weak<Shared>) -> Self {
        Self { template, parent, children: Mutex::default(), ended: CancellationToken::new() }
    }

    pub(crate) fn parent(&self) -> Option<Arc<Shared>> {
        self.parent.upgrade()
    }

    /// Whether its parent or a living child holds outside text.
    pub(crate) fn has_polluted_member(&self) -> bool {
        let children: Vec<_> = lock(&self.children).values().filter_map(|c| c.handle.upgrade()).collect();
        self.parent().is_some_and(|parent| parent.context.is_memory_polluted())
            || children.iter().any(|child| child.context().is_memory_polluted())
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

/// Leads from a thread's data back to the thread.
pub(crate) struct Owner(pub(crate) Weak<Shared>);

pub(crate) struct Spawner;

#[async_trait]
impl AgentSpawner for Spawner {
    async fn spawn(
        &self,
        parent: &StepContext,
        options: ChildOptions,
    ) -> Result<Arc<dyn ChildThread>, ToolError> {
        let parent = parent.thread().data().get::<Owner>().and_then(|owner| owner.0.upgrade());
        let parent = parent.ok_or_else(|| ToolError::respond("no agent can start: its parent has ended"))?;
        let setup = setup_of_child(&parent, &options)?;
        let lineage = Lineage {
            parent: parent.context.id().into(),
            role: options.role,
            depth: setup.settings.role.depth(),
        };
        let mut context = parent.family.template.fork().starting_with(parent.context.secrets());
        let mut saved = None;
        if let Some(id) = options.resume {
            saved = reopen(&parent, &setup, &id).await?;
            context = context.id(id);
        }
        let (mut past, journal) = match saved {
            Some((past, journal)) => (past, Some(journal)),
            None => (Past { history: options.history, lineage: Some(lineage), ..Past::default() }, None),
        };
        past.memory_polluted |= !past.history.is_empty() && parent.context.is_memory_polluted();

        let agent = Agent { planner: parent.planner.clone(), setup };
        let thread = Thread::new(agent, context, past, journal, Arc::downgrade(&parent));
        let (id, ended) = (thread.id().to_owned(), thread.0.family.ended.clone());
        let child = Arc::new(Child { thread, parent_ended: parent.family.ended.clone() });
        let mut children = lock(&parent.family.children);
        // Of two calls that resume one child at once, only one may have it.
        if children.get(&id).is_some_and(|known| known.handle.strong_count() > 0) {
            return Err(still_open(&id));
        }
        children.insert(id, Known { handle: Arc::downgrade(&child), ended });
        Ok(child)
    }
}

fn setup_of_child(parent: &Shared, options: &ChildOptions) -> Result<Setup, ToolError> {
    let mut setup = parent.current_setup();
    if let Some(name) = options.model.as_ref().filter(|name| **name != setup.settings.model.name) {
        let model = setup.child_models.get(name).cloned().ok_or_else(|| unknown_model(name, &setup))?;
        setup.set_model(model);
    }
    setup.settings_mut().role = setup.settings.role.child(&options.role);
    if let Some(own) = &options.instructions {
        setup.instructions = Some(match &setup.instructions {
            Some(inherited) => format!("{inherited}\n\n{own}").into(),
            None => own.as_str().into(),
        });
    }
    Ok(setup)
}

fn unknown_model(name: &str, setup: &Setup) -> ToolError {
    let own = &setup.settings.model.name;
    let others = setup.child_models.keys().filter(|name| *name != own);
    let offered: Vec<_> = [own].into_iter().chain(others).map(|name| format!("`{name}`")).collect();
    ToolError::respond(format!("the model `{name}` is not offered to agents: use {}", offered.join(" or ")))
}

fn still_open(id: &str) -> ToolError {
    ToolError::respond(format!("the agent `{id}` is still open, so it cannot be resumed"))
}

/// Checks that `id` is an earlier child of `parent`, and gives its log if it has one.
async fn reopen(parent: &Shared, setup: &Setup, id: &str) -> Result<Option<(Past, Journal)>, ToolError> {
    let known = lock(&parent.family.children).get(id).cloned();
    if let Some(known) = &known {
        if known.handle.strong_count() > 0 {
            return Err(still_open(id));
        }
        // Its cancelled turn may still be recording outputs.
        known.ended.cancelled().await;
    }
    let stranger = || ToolError::respond(format!("`{id}` is not an agent that this thread started"));
    let is_own = |past: &Past| past.lineage.as_ref().is_some_and(|l| l.parent == parent.context.id());
    if id == parent.context.id() {
        return Err(stranger());
    }
    match open_log(setup, id).await {
        Ok(saved) if is_own(&saved.0) => Ok(Some(saved)),
        Err(LogError::NoStore | LogError::NotFound(_)) if known.is_some() => Ok(None),
        Ok(_) | Err(LogError::NoStore | LogError::NotFound(_) | LogError::InvalidId(_)) => Err(stranger()),
        Err(error) => Err(ToolError::respond(format!("the agent `{id}` cannot be resumed: {error}"))),
    }
}

struct Child {
    thread: Thread,
    parent_ended: CancellationToken,
}

impl Child {
    /// Text is about to pass between the two, and the mark of polluted memory goes with it.
    fn pass_mark(&self, direction: Direction) {
        let Some(parent) = self.thread.0.family.parent() else { return };
        let (from, to) = match direction {
            Direction::Down => (&parent.context, self.context()),
            Direction::Up => (self.context(), &parent.context),
        };
        if from.is_memory_polluted() {
            to.mark_memory_polluted();
        }
    }
}

enum Direction {
    Down,
    Up,
}

#[async_trait]
impl ChildThread for Child {
    fn context(&self) -> &ThreadContext {
        self.thread.context()
    }

    fn history(&self) -> History {
        let history = self.thread.history();
        self.pass_mark(Direction::Up);
        history
    }

    async fn run(&self, input: Message, cancel: CancellationToken) -> Result<String, ToolError> {
        self.pass_mark(Direction::Down);
        let turn = self.thread.start_under(input.into(), cancel.child_token());
        let stop = turn.cancellation();
        let mut finished = std::pin::pin!(turn.finish());
        let result = tokio::select! {
            biased;
            () = self.parent_ended.cancelled() => {
                stop.cancel();
                finished.await
            }
            result = &mut finished => result,
        };
        self.pass_mark(Direction::Up);
        result.map(|answer| answer.text).map_err(|error| ToolError::respond(error.to_string()))
    }
}
