use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use toolyard_core::Planner;
use toolyard_extension_api::{
    CancellationToken, Capability, CollaborationMode, Ephemeral, Event, History, ModelClient, Role,
    StepContext, Tenant, ThreadBuilder,
};
use toolyard_thread::{Budget, Restrictions};

use crate::control::Control;
use crate::log::{LogError, load};
use crate::opening::{Opening, Past};
use crate::pace::Pace;
use crate::setup::Setup;
use crate::tenant::check_tenant;
use crate::thread::Thread;

/// Describes a thread before it starts. What is not set comes from the agent.
#[must_use]
pub struct ThreadOptions {
    planner: Planner,
    setup: Setup,
    context: ThreadBuilder,
    history: History,
    folder: Option<String>,
    restrictions: Option<Restrictions>,
    has_own_model: bool,
    has_own_mode: bool,
    child_models: BTreeMap<String, Arc<dyn ModelClient>>,
}

impl ThreadOptions {
    pub(crate) fn new(planner: Planner, setup: Setup) -> Self {
        Self {
            context: planner.thread(),
            planner,
            setup,
            history: History::new(),
            folder: None,
            restrictions: None,
            has_own_model: false,
            has_own_mode: false,
            child_models: BTreeMap::new(),
        }
    }

    /// Sets the id, in place of a new UUID.
    pub fn id(self, id: impl Into<Arc<str>>) -> Self {
        Self { context: self.context.id(id), ..self }
    }

    /// Continues a conversation. A call in it that has no output is closed as interrupted, and never run.
    pub fn history(self, history: History) -> Self {
        Self { history, ..self }
    }

    /// Makes it, and its children, one customer's. They get the tenant's parts, such as MCP servers, and mask its secrets.
    ///
    /// The log remembers the tenant's id, and the thread can be resumed only for that tenant.
    pub fn tenant(mut self, tenant: Tenant) -> Self {
        self.setup.tenant = Some(tenant);
        self
    }

    /// Uses another model, also for its summaries and its children.
    ///
    /// With a [tenant](Self::tenant), its children are then offered none of the agent's models, which have the host's keys.
    pub fn model(mut self, model: impl ModelClient) -> Self {
        self.setup.set_model(Arc::new(model));
        Self { has_own_model: true, ..self }
    }

    /// [Offers a model](crate::AgentBuilder::child_model) to its children, in place of the agent's of the same name.
    pub fn child_model(mut self, model: impl ModelClient) -> Self {
        self.child_models.insert(model.model().name.clone(), Arc::new(model));
        self
    }

    /// Replaces the standing instructions.
    pub fn instructions(mut self, instructions: impl Into<Arc<str>>) -> Self {
        self.setup.instructions = Some(instructions.into());
        self
    }

    /// Adds a paragraph after the standing instructions.
    pub fn more_instructions(self, more: &str) -> Self {
        let parts: Vec<_> = self.setup.instructions.as_deref().into_iter().chain([more]).collect();
        let all = parts.join("\n\n");
        self.instructions(all)
    }

    /// Replaces the [situation](crate::AgentBuilder::situation).
    pub fn situation(mut self, situation: impl Into<Arc<str>>) -> Self {
        self.setup.situation = Some(situation.into());
        self
    }

    /// Adds a [say over each request](crate::AgentBuilder::control), after the agent's.
    pub fn control(mut self, control: impl Fn(&StepContext, &mut Control) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.setup.controllers).push(Arc::new(control));
        self
    }

    /// Sets a switch, given as a [`Feature`](toolyard_extension_api::Feature) or by its key.
    pub fn feature(mut self, feature: impl AsRef<str>, enabled: bool) -> Self {
        self.setup.settings_mut().features.set(feature, enabled);
        self
    }

    /// Sets what the thread is for.
    pub fn role(mut self, role: Role) -> Self {
        self.setup.settings_mut().role = role;
        self
    }

    /// Sets whether the model is to act or only to plan. Without this, a thread that was in plan mode resumes in it.
    pub fn collaboration_mode(mut self, mode: CollaborationMode) -> Self {
        self.setup.settings_mut().collaboration_mode = mode;
        Self { has_own_mode: true, ..self }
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

    /// Has its turns, and its descendants', wait for a listener that has fallen behind.
    pub fn pace(mut self, pace: impl Pace) -> Self {
        self.setup.pace = Some(Arc::new(pace));
        self
    }

    /// Replaces the [budget](crate::AgentBuilder::budget) of its turns.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.setup.rules.budget = budget;
        self
    }

    /// Sets whether it [leaves questions open](crate::AgentBuilder::wait_for_answers).
    pub fn wait_for_answers(mut self, waits: bool) -> Self {
        self.setup.settings_mut().waits_for_answers = waits;
        self
    }

    /// Sets the folder that it is listed under, in place of that of its default environment.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().to_string_lossy().into()), ..self }
    }

    /// Has it remember the limits under which the host runs it. Whoever resumes it finds them in its
    /// [summary](crate::Threads::summary), to set those of
    /// its environment again. Guards on tools hold by themselves.
    pub fn restrictions(self, restrictions: Restrictions) -> Self {
        Self { restrictions: Some(restrictions), ..self }
    }

    /// Keeps the thread and its children out of the agent's [`ThreadStore`](crate::ThreadStore). They are [`Ephemeral`], so they
    /// teach tool search nothing, keep nothing for undo, and stay out of a goal database.
    pub fn ephemeral(mut self) -> Self {
        self.setup.store = None;
        self.data(Ephemeral)
    }

    /// Starts the thread.
    pub fn start(mut self) -> Thread {
        let history = std::mem::take(&mut self.history);
        self.open(CancellationToken::new(), Past::Given { history, lineage: None })
    }

    /// Continues the thread `id` from the agent's [`ThreadStore`](crate::ThreadStore), with these options and on any
    /// model. The id and the history are the log's, whatever was set here.
    ///
    /// A call that had started and has no recorded outcome gets an output that says so, unless it is safe to repeat. A
    /// torn last record is dropped, with a warning among the next turn's events. The log has this one writer until the
    /// thread is closed or dropped.
    ///
    /// A thread that was another's child keeps the name of its role and its depth. One of another
    /// [tenant](Self::tenant) gives [`LogError::WrongTenant`].
    ///
    /// Resuming writes nothing until the thread does. Another folder or other restrictions end its standing
    /// approvals. In one process, a resume waits for a dropped thread to clean up.
    pub async fn resume(mut self, id: &str) -> Result<Thread, LogError> {
        let closing = CancellationToken::new();
        let store = self.setup.store.as_ref().ok_or(LogError::NoStore)?;
        let loaded = load(store, id, &closing).await?;
        check_tenant(&loaded.state, &store.location(id), self.setup.tenant.as_ref())?;
        if let Some(lineage) = loaded.state.lineage() {
            let role = &mut self.setup.settings_mut().role;
            *role = role.child(&lineage.role).with_depth(lineage.depth.max(role.depth()));
        }
        if !self.has_own_mode && loaded.state.setting().collaboration_mode == CollaborationMode::Plan {
            self = self.collaboration_mode(CollaborationMode::Plan);
        }
        Ok(self.id(id).open(closing, Past::Logged(loaded.into())))
    }

    fn open(self, closing: CancellationToken, past: Past) -> Thread {
        let Self { planner, mut setup, context, folder, restrictions, has_own_model, child_models, .. } =
            self;
        if has_own_model {
            setup.withhold_hosts_models();
        }
        let mut keys = setup.model.secrets();
        for (name, model) in child_models {
            keys.extend(model.secrets());
            setup.own_child_models.insert(name.clone());
            Arc::make_mut(&mut setup.child_models).insert(name, model);
        }
        let opening = Opening { planner, setup, context, parent: Weak::new(), closing, folder, restrictions };
        let thread = opening.open(past);
        thread.context().add_secrets(keys);
        thread
    }
}

impl fmt::Debug for ThreadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadOptions").field("context", &self.context).finish_non_exhaustive()
    }
}
