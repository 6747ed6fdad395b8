use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use toolyard_core::{Limits, Planner, PlannerBuilder};
use toolyard_extension_api::{
    ActionPolicy, AgentSpawner, Capability, CollaborationMode, ExposurePolicy, Extension, Extensions,
    HostPath, ModelClient, Observer, Role, SavedThreads, StepContext, StepSettings, ThreadHook, ToolExecutor,
    ToolHook, ToolLayer, ToolSelector,
};
use toolyard_thread::Budget;

use crate::children::Spawner;
use crate::compact::Compactor;
use crate::control::Control;
use crate::log::{LogError, ThreadStore};
use crate::options::ThreadOptions;
use crate::restricted::RememberedGuards;
use crate::saved::StoredValues;
use crate::setup::Setup;
use crate::thread::Thread;
use crate::threads::Threads;

/// A model with its extensions. It holds no conversation: each [`Thread`] does. Clones share it.
#[derive(Clone)]
pub struct Agent {
    planner: Planner,
    setup: Setup,
}

impl Agent {
    /// Starts with a model and no tools.
    pub fn builder(model: impl ModelClient) -> AgentBuilder {
        let setup = Setup::new(model);
        let planner = Planner::builder().capability::<dyn AgentSpawner>(Arc::new(Spawner));
        let planner = planner.secrets(setup.model.secrets());
        let stored = Arc::<StoredValues>::default();
        let planner = planner.capability::<dyn SavedThreads>(stored.clone());
        AgentBuilder { planner, setup, stored, limits: Limits::default() }
    }

    /// Starts a conversation.
    pub fn thread(&self) -> Thread {
        self.thread_options().start()
    }

    /// Continues a conversation from the agent's [`ThreadStore`]. See [`ThreadOptions::resume`].
    pub async fn resume(&self, id: &str) -> Result<Thread, LogError> {
        self.thread_options().resume(id).await
    }

    /// Describes a conversation that differs from the agent's defaults, or that has a past.
    pub fn thread_options(&self) -> ThreadOptions {
        ThreadOptions::new(self.planner.clone(), self.setup.clone())
    }

    /// Its extensions, for a host that runs calls with no conversation.
    pub fn planner(&self) -> &Planner {
        &self.planner
    }

    /// The model's facts, the features and the role with which its threads start.
    pub fn settings(&self) -> &StepSettings {
        &self.setup.settings
    }

    /// The threads of its [`ThreadStore`], to list, read, fork and delete.
    pub fn threads(&self) -> Result<Threads, LogError> {
        self.setup.store.clone().map(Threads).ok_or(LogError::NoStore)
    }
}

/// Composes an [`Agent`].
#[must_use]
pub struct AgentBuilder {
    planner: PlannerBuilder,
    setup: Setup,
    stored: Arc<StoredValues>,
    limits: Limits,
}

/// Why an [`Agent`] cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The limit of this name is zero, so nothing could run.
    #[error("the limit `{0}` must be at least 1")]
    ZeroLimit(&'static str),
}

impl AgentBuilder {
    /// Adds an extension, such as any [`ToolContributor`](toolyard_extension_api::ToolContributor).
    pub fn extension(self, extension: impl Extension) -> Self {
        Self { planner: self.planner.extension(extension), ..self }
    }

    /// Adds a tool that every step has.
    pub fn tool(self, tool: impl ToolExecutor) -> Self {
        Self { planner: self.planner.tool(tool), ..self }
    }

    /// Adds a policy over everyone's tools.
    pub fn policy(self, policy: impl ExposurePolicy) -> Self {
        Self { planner: self.planner.policy(policy), ..self }
    }

    /// Adds a hook on every call.
    pub fn hook(self, hook: impl ToolHook) -> Self {
        Self { planner: self.planner.hook(hook), ..self }
    }

    /// Adds a hook on the moments of every thread: its start and end, input, answers and compaction.
    pub fn thread_hook(self, hook: impl ThreadHook) -> Self {
        Self { planner: self.planner.thread_hook(hook), ..self }
    }

    /// Adds a judge of what calls would do, whichever tool makes them.
    pub fn action_policy(self, policy: impl ActionPolicy) -> Self {
        Self { planner: self.planner.action_policy(policy), ..self }
    }

    /// Wraps the handlers of these tools, inside the layers added so far.
    pub fn layer(self, tools: impl Into<ToolSelector>, layer: impl ToolLayer) -> Self {
        Self { planner: self.planner.layer(tools, layer), ..self }
    }

    /// Adds an observer.
    pub fn observer(self, observer: impl Observer) -> Self {
        Self { planner: self.planner.observer(observer), ..self }
    }

    /// Lends a service to every tool, under the type `T`. Name a trait object: `.capability::<dyn Clock>(clock)`.
    pub fn capability<T: Capability + ?Sized>(self, capability: Arc<T>) -> Self {
        Self { planner: self.planner.capability(capability), ..self }
    }

    /// Masks the host's own keys and tokens in every output, if they have 16 characters or more.
    ///
    /// Those of the model, the environments and the extensions are masked without this.
    pub fn secrets(self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { planner: self.planner.secrets(values), ..self }
    }

    /// Writes each thread to `store` as it goes, so that [`Agent::resume`] can continue it. By default none is written.
    pub fn thread_store(mut self, store: impl ThreadStore) -> Self {
        self = self.secrets(store.secrets());
        if let Some(folder) = store.folder() {
            self = self.extension(LogFolder(folder.to_owned()));
        }
        self.setup.store = Some(Arc::new(store));
        self
    }

    /// Offers a model to children, which ask for it by its name. A child may always have its parent's.
    pub fn child_model(mut self, model: impl ModelClient) -> Self {
        self = self.secrets(model.secrets());
        Arc::make_mut(&mut self.setup.child_models).insert(model.model().name.clone(), Arc::new(model));
        self
    }

    /// Makes two tools of one name fail the turn, and not only cost a warning.
    pub fn strict_names(self) -> Self {
        Self { planner: self.planner.strict_names(), ..self }
    }

    /// Replaces the default limits on plans and calls.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets how many requests a turn may make, retries and summaries aside. 1,000 by default.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.setup.rules.max_steps = steps;
        self
    }

    /// Sets how many identical calls may fail in the same way in a row before the turn fails. 10 by default.
    pub fn max_repeated_failures(mut self, failures: u32) -> Self {
        self.setup.rules.max_repeated_failures = failures;
        self
    }

    /// Sets how often an answer that misses its schema is asked for again. 2 by default.
    pub fn answer_retries(mut self, retries: u32) -> Self {
        self.setup.rules.answer_retries = retries;
        self
    }

    /// Limits what each turn may spend, together with its children.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.setup.rules.budget = budget;
        self
    }

    /// Leaves questions open in the thread's log, where an `Approver` or a `UserInput` would be asked.
    ///
    /// Once nothing else can run, the turn stops as [`Outcome::Waiting`](crate::Outcome::Waiting). Any process can then
    /// resume the thread, [answer](Thread::answer) and [go on](Thread::go_on). A question from inside a handler or a
    /// script cannot wait, and still goes to the `Approver`.
    ///
    /// - Until the turn stops, it takes an answer at once.
    /// - A call that waits keeps its claims, so a later call that conflicts with it neither runs nor asks until it
    ///   has ended.
    /// - Answer any number of the questions, and go on. The turn stops again for the rest.
    /// - The call that runs is the one that was shown, and pre hooks do not run again. It is assessed and judged
    ///   afresh, and refused if it would now do anything else or there is a new reason to ask. So a patch is
    ///   refused if one of its files has changed, and a command if its folder is a link that now leads elsewhere.
    /// - If its MCP server is still starting, the call waits for it for 30 s. After that the turn fails, and the
    ///   answer is kept.
    /// - Known secrets are masked in a question. So they are in an answer. If the input held one, the hooks do run
    ///   again, since the log cannot keep it, and must make the same of it.
    /// - New input refuses all that waits, and so does a cancel. `Thread::close` leaves it open, and ends the
    ///   thread's running commands. A warning names those as the turn stops.
    /// - A child agent's question is named `THREAD/CALL`, and is listed and answered through its root. The root
    ///   stops once it is in `wait_agent` or has its own answer, and its other children are idle.
    pub fn wait_for_answers(mut self) -> Self {
        self.setup.settings_mut().waits_for_answers = true;
        self
    }

    /// Replaces the model's summary as the way to shorten a conversation that no longer fits.
    pub fn compactor(mut self, compactor: impl Compactor) -> Self {
        self.setup.compactor = Arc::new(compactor);
        self
    }

    /// Sets the standing instructions of every request.
    pub fn instructions(mut self, instructions: impl Into<Arc<str>>) -> Self {
        self.setup.instructions = Some(instructions.into());
        self
    }

    /// Sets what the model should know that differs between threads, or changes in one: a folder, a date, a mode.
    ///
    /// It is said in a message, and again when it changes or after a compaction. Unlike a change of the instructions,
    /// that keeps the provider's cache and the model's reasoning.
    ///
    /// The message is a developer's, in `<situation>` tags. An extension's `brief`, plan mode and a changed list of
    /// tools are told likewise, in `<briefing>`, `<collaboration_mode>` and `<tool_update>`.
    pub fn situation(mut self, situation: impl Into<Arc<str>>) -> Self {
        self.setup.situation = Some(situation.into());
        self
    }

    /// Adds a say over each step's request, in child threads too. Those added later see what earlier ones have set.
    ///
    /// ```
    /// # use toolyard_agent::Agent;
    /// # use toolyard_extension_api::ToolChoice;
    /// # let model = toolyard_testkit::ScriptedModel::new([]);
    /// let builder = Agent::builder(model).control(|_step, control| {
    ///     if control.step() == 0 {
    ///         control.tool_choice = ToolChoice::tool("look_up_order");
    ///     }
    /// });
    /// ```
    pub fn control(mut self, control: impl Fn(&StepContext, &mut Control) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.setup.controllers).push(Arc::new(control));
        self
    }

    /// Sets a switch, given as a [`Feature`](toolyard_extension_api::Feature) or by its key.
    pub fn feature(mut self, feature: impl AsRef<str>, enabled: bool) -> Self {
        self.setup.settings_mut().features.set(feature, enabled);
        self
    }

    /// Sets what its threads are for.
    pub fn role(mut self, role: Role) -> Self {
        self.setup.settings_mut().role = role;
        self
    }

    /// Sets whether the model is to act or only to plan.
    pub fn collaboration_mode(mut self, mode: CollaborationMode) -> Self {
        self.setup.settings_mut().collaboration_mode = mode;
        self
    }

    /// Makes the agent.
    pub fn build(self) -> Result<Agent, BuildError> {
        let limits = [
            ("max_steps", self.setup.rules.max_steps),
            ("max_repeated_failures", self.setup.rules.max_repeated_failures),
            ("max_calls_in_flight", self.limits.max_calls_in_flight),
        ];
        if let Some((name, _)) = limits.into_iter().find(|(_, limit)| *limit == 0) {
            return Err(BuildError::ZeroLimit(name));
        }
        self.setup.store.iter().for_each(|store| _ = self.stored.0.set(Arc::clone(store)));
        Ok(Agent {
            planner: self.planner.policy(RememberedGuards).limits(self.limits).build(),
            setup: self.setup,
        })
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut agent = f.debug_struct("Agent");
        agent
            .field("model", &self.setup.settings.model.name)
            .field("planner", &self.planner)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("model", &self.setup.settings.model.name).finish_non_exhaustive()
    }
}

/// A log holds other threads' text, and the approvals that a resume trusts.
struct LogFolder(PathBuf);

impl Extension for LogFolder {
    fn install(self, extensions: &mut Extensions) {
        extensions.host_paths(move |_| vec![HostPath::hidden(&self.0).reserved()]);
    }
}
