use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use toolyard_extension_api::{
    ActionPolicy, Capability, Contribution, Diagnostic, Environments, ExposurePolicy, Extension,
    ExtensionData, Extensions, Observer, Rank, Revision, Severity, StepContext, SurfaceContributor,
    ThreadBuilder, ThreadHook, TokenUsage, ToolContributor, ToolExecutor, ToolHook, ToolLayer, ToolSelector,
    TurnContext, TurnOutcome,
};

use crate::contain::{contain, contain_async};
use crate::dispatch::TurnCalls;
use crate::hook::Hook;
use crate::installed::Installed;
use crate::limits::Limits;
use crate::observers::Observers;
use crate::plan::PlanCache;
use crate::router::ToolRouter;
use crate::thread_hooks::ThreadHooks;

/// Collects extensions for a [`Planner`].
#[derive(Default)]
#[must_use]
pub struct PlannerBuilder {
    extensions: Extensions,
    limits: Limits,
    strict_names: bool,
}

impl PlannerBuilder {
    /// Adds an extension, such as any [`ToolContributor`].
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.extensions.extension(extension);
        self
    }

    /// Adds a tool that every step has.
    pub fn tool(mut self, tool: impl ToolExecutor) -> Self {
        self.extensions.tool(tool);
        self
    }

    /// Adds a policy over everyone's tools.
    pub fn policy(mut self, policy: impl ExposurePolicy) -> Self {
        self.extensions.policy(policy);
        self
    }

    /// Adds a hook on every call.
    pub fn hook(mut self, hook: impl ToolHook) -> Self {
        self.extensions.hook(hook);
        self
    }

    /// Adds a hook on the moments of every thread.
    pub fn thread_hook(mut self, hook: impl ThreadHook) -> Self {
        self.extensions.thread_hook(hook);
        self
    }

    /// Adds a judge of what calls would do.
    pub fn action_policy(mut self, policy: impl ActionPolicy) -> Self {
        self.extensions.action_policy(policy);
        self
    }

    /// Wraps the handlers of these tools, inside the layers added so far.
    pub fn layer(mut self, tools: impl Into<ToolSelector>, layer: impl ToolLayer) -> Self {
        self.extensions.layer(tools, layer);
        self
    }

    /// Adds an observer.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.extensions.observer(observer);
        self
    }

    /// Lends a service to every tool, under the type `T`. Name a trait object: `.capability::<dyn Clock>(clock)`.
    pub fn capability<T: Capability + ?Sized>(mut self, capability: Arc<T>) -> Self {
        self.extensions.capability(capability);
        self
    }

    /// Masks the host's own keys and tokens in every output, if they have 16 characters or more.
    pub fn secrets(mut self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.extensions.secrets(values);
        self
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Makes two tools of one name an error of the plan, and not only a warning.
    pub fn strict_names(self) -> Self {
        Self { strict_names: true, ..self }
    }

    /// Makes the planner.
    pub fn build(self) -> Planner {
        let mut parts = self.extensions.parts;
        let mut fixed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (source, tool) in parts.tools {
            fixed.entry(source).or_default().push(tool);
        }
        parts
            .contributors
            .extend(fixed.into_iter().map(|(name, tools)| Arc::new(FixedTools { name, tools }) as _));
        let mut contributors = named(parts.contributors, ToolContributor::name);
        contributors.sort_by_cached_key(|(name, source)| {
            (contain(|| source.rank()).unwrap_or(Rank::DEFAULT), Arc::clone(name))
        });
        let mut surfaces = named(parts.surfaces, SurfaceContributor::name);
        surfaces
            .sort_by_cached_key(|(name, surface)| (contain(|| surface.placement()).ok(), Arc::clone(name)));
        let installed = Installed {
            contributors,
            policies: named(parts.policies, ExposurePolicy::name),
            surfaces,
            hooks: parts.hooks.into_iter().map(Hook::new).collect(),
            thread_hooks: ThreadHooks::new(parts.thread_hooks, &self.limits),
            action_policies: parts.action_policies,
            layers: parts.layers,
            observers: Observers::new(parts.observers, self.limits.observer_timeout),
            capabilities: parts.capabilities,
            secrets: parts.secrets,
            session: ExtensionData::default(),
            limits: self.limits,
            name_clash: if self.strict_names { Severity::Error } else { Severity::Warning },
        };
        Planner { installed: Arc::new(installed), cache: PlanCache::default() }
    }
}

fn named<T: ?Sized>(parts: Vec<Arc<T>>, name: fn(&T) -> &str) -> Vec<(Arc<str>, Arc<T>)> {
    parts.into_iter().map(|part| (contain(|| name(&part)).unwrap_or("unnamed").into(), part)).collect()
}

struct FixedTools {
    name: &'static str,
    tools: Vec<Arc<dyn ToolExecutor>>,
}

impl ToolContributor for FixedTools {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        tools.parts.tools.clone_from(&self.tools);
    }

    fn name(&self) -> &str {
        self.name
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

/// Decides which tools each step has.
///
/// It keeps its last plan, and clones share a few recent ones. Give each thread a clone of its own, and a step whose
/// sources have not changed does no work for each tool.
///
/// # What a plan costs
///
/// | What differs from a recent plan | What runs | What the thread keeps |
/// |---|---|---|
/// | Nothing | Each `revision` | A pointer to that plan |
/// | One source's tools, as with dynamic tools or `Revision::of_thread` | That source, then the policies and surfaces | That source's tools, the surfaces' tools and the request's tool list |
/// | What a policy does to a tool, as with a guard that one thread has | The policies and surfaces | Also the block of that tool |
/// | The settings, such as the model, role or environments, or which capabilities there are | Every source, then the policies and surfaces | As above. Tools that come out equal are shared |
///
/// Policies and surfaces always see the whole catalog, so a plan is the same whatever other threads there are. For
/// a shared tool their pass copies a pointer. A policy should change only the tools that need it: a text that
/// differs between threads gives each its own copy of the tool and its block.
///
/// - A `PlannedTool` is a handle. It remembers its last 8 different changes, such as a move, a guard or a new
///   description, and gives every plan that repeats one the same result.
/// - A plan keeps its tools in a `ToolSet`: blocks of up to 1,024 tools of one source. Sets with the same tools
///   have the same block, which is freed with the last of them.
/// - The search index and code mode's table of names are built for each block.
/// - The planner keeps the newest plan for each of the last 8 different settings, and 8 older plans. It keeps no
///   executor that belongs to one thread.
#[derive(Clone)]
pub struct Planner {
    installed: Arc<Installed>,
    cache: PlanCache,
}

impl Planner {
    /// Starts with no extensions.
    pub fn builder() -> PlannerBuilder {
        PlannerBuilder::default()
    }

    /// Describes a new thread, with the session's data and the extensions' capabilities and secrets.
    pub fn thread(&self) -> ThreadBuilder {
        ThreadBuilder::new(self.installed.session.clone(), self.installed.capabilities.clone())
            .starting_with(self.installed.secrets.clone())
    }

    /// Plans a step. A bad tool or contributor costs only its own tools, and is named in the diagnostics.
    ///
    /// Check [`ToolRouter::error`] before using the plan. Reuse the router when you retry the step's request.
    pub async fn plan(&self, step: &StepContext) -> ToolRouter {
        let step = with_environments(step);
        self.installed.observers.announce_thread(step.turn()).await;
        self.installed.observers.announce_turn(&step).await;
        self.route(step).await
    }

    /// Tells the observers of the turn's thread, unless they know of it. A plan does this too, but what they post
    /// then misses its step.
    pub async fn announce_thread(&self, turn: &TurnContext) {
        self.installed.observers.announce_thread(turn).await;
    }

    /// Likewise for the turn whose first step this is.
    pub async fn announce_turn(&self, step: &StepContext) {
        self.installed.observers.announce_turn(&with_environments(step)).await;
    }

    /// Plans a step that will not be sent, so observers hear of no turn.
    pub async fn inspect(&self, step: &StepContext) -> ToolRouter {
        let step = with_environments(step);
        self.installed.observers.announce_thread(step.turn()).await;
        self.route(step).await
    }

    async fn route(&self, step: StepContext) -> ToolRouter {
        let unprepared = self.prepare(&step).await;
        let (plan, runtimes) = self.cache.plan(&self.installed, &step);
        ToolRouter::new(Arc::clone(&self.installed), step, plan, runtimes, unprepared)
    }

    /// What the contributors want the model to [know in this thread](ToolContributor::brief), to be said in a message.
    pub async fn brief(&self, step: &StepContext) -> Option<String> {
        let (step, mut texts) = (&with_environments(step), Vec::new());
        for (name, contributor) in &self.installed.contributors {
            match contain_async(async { contributor.brief(step).await }).await {
                Ok(text) => texts.extend(text),
                Err(fault) => {
                    step.turn().emit(Diagnostic::warning(format!("while it briefed, `{name}` {fault}")))
                }
            }
        }
        (!texts.is_empty()).then(|| step.thread().secrets().mask(&texts.join("\n\n")).into_owned())
    }

    /// The hooks on a thread's moments. An agent runs them; a host with its own loop does so itself.
    pub fn thread_hooks(&self) -> &ThreadHooks {
        &self.installed.thread_hooks
    }

    /// Tells the observers what a response cost.
    pub async fn report_usage(&self, step: &StepContext, usage: TokenUsage) {
        self.installed
            .observers
            .tell_async(step.turn(), |observer| {
                Box::pin(async move { observer.tokens_used(step, usage).await })
            })
            .await;
    }

    /// Tells the observers that a turn has ended.
    ///
    /// Cancel the turn's token first: this waits, for a bounded time, for nested calls that are still running.
    pub async fn finish_turn(&self, turn: &TurnContext, outcome: TurnOutcome) {
        // Twice, since a handler and then its hooks may each take that long.
        let patience = self.installed.limits.cleanup_timeout.saturating_mul(2);
        let _ = tokio::time::timeout(patience, TurnCalls::of(turn).settled()).await;
        self.installed.observers.finish_turn(turn, outcome).await;
    }

    async fn prepare(&self, step: &StepContext) -> Vec<Diagnostic> {
        let mut preparations = Vec::with_capacity(self.installed.contributors.len());
        for (name, contributor) in &self.installed.contributors {
            preparations.push(async move {
                match contain_async(async { contributor.prepare(step).await }).await {
                    Ok(Ok(())) => None,
                    Ok(Err(error)) => {
                        Some(Diagnostic::new(Severity::Error, format!("`{name}` is not ready: {error}")))
                    }
                    Err(fault) => Some(Diagnostic::warning(format!("while it prepared, `{name}` {fault}"))),
                }
            });
        }
        futures::future::join_all(preparations).await.into_iter().flatten().collect()
    }
}

/// The step, with the present state of the environments that its thread has been lent. The thread learns their secrets.
fn with_environments(step: &StepContext) -> StepContext {
    let Some(set) = step.capability::<Environments>() else { return step.clone() };
    let (infos, secrets) = contain(|| {
        set.guard_host_paths(step);
        (set.infos(), set.secrets())
    })
    .unwrap_or_default();
    step.thread().add_secrets(secrets);
    if infos == step.settings().environments {
        return step.clone();
    }
    let mut settings = step.settings().clone();
    settings.environments = infos;
    step.turn().step(settings, step.history().clone())
}

impl fmt::Debug for Planner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources: Vec<_> = self.installed.contributors.iter().map(|(name, _)| name).collect();
        f.debug_struct("Planner").field("sources", &sources).finish_non_exhaustive()
    }
}

impl fmt::Debug for PlannerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannerBuilder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
