use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use toolyard_protocol::{Diagnostic, EffectKind, ToolName, ToolSpec};
use toolyard_tools::{StepContext, ToolError, ToolExecutor};

use crate::effect::GuardedEffect;
use crate::follow_up::FollowUp;

/// A source of tools. It is asked at each step, and applies its own gates.
///
/// `contribute` must not block: do slow work in `prepare`. That has no time-out, so bound your own waits.
///
/// ```
/// use toolyard_extension_api::{Contribution, Feature, NoArguments, StepContext, ToolContributor, tool_fn};
///
/// const DICE: Feature = Feature::off("dice");
///
/// struct Dice;
///
/// impl ToolContributor for Dice {
///     fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
///         let roll = tool_fn("roll", "Roll a die.", |_: NoArguments, _call| async { Ok(4) });
///         tools.add_if(step.enabled(DICE), roll, "the feature `dice` is off");
///     }
/// }
/// ```
#[async_trait]
pub trait ToolContributor: Send + Sync + 'static {
    /// Adds the tools of this step. It must not block: do slow work in [`Self::prepare`].
    fn contribute(&self, step: &StepContext, tools: &mut Contribution);

    /// Names it in plans and diagnostics. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }

    /// Its place among the sources. Where two offer one name, the earlier wins; equal ranks go by [`Self::name`].
    fn rank(&self) -> Rank {
        Rank::DEFAULT
    }

    /// Runs before each step is planned, beside the other contributors' preparations. An error fails the turn.
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        let _ = step;
        Ok(())
    }

    /// What the model should know in this thread until further notice, such as the rules of its folder.
    ///
    /// It is asked before each request, so keep what is slow to find in the turn's data. The text is said in a message,
    /// and again when it changes or after a compaction. Unlike [instructions](Contribution::instruct), it can differ
    /// between threads and steps at no cost to the provider's cache.
    async fn brief(&self, step: &StepContext) -> Option<String> {
        let _ = step;
        None
    }

    /// What the model has yet to hear of work that outlived its call. Asked before each request, and must not block.
    ///
    /// Unlike a [posted](crate::Inbox) message, it keeps no turn from ending.
    fn follow_ups(&self, step: &StepContext) -> Vec<FollowUp> {
        let _ = step;
        Vec::new()
    }

    /// Lets planning skip [`Self::contribute`] while this and the step's settings stay the same.
    ///
    /// With `None` it is asked at every step, which costs only its own tools.
    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let _ = step;
        None
    }
}

/// The place of a source in a plan: the lower, the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(pub i32);

impl Rank {
    /// That of a source which names none.
    pub const DEFAULT: Self = Self(0);
}

/// Stands for all that an answer depends on, apart from the step's settings and which capabilities are present.
///
/// A contributor with many tools should be `shared` or `FIXED`, and offer what one thread has from a second
/// contributor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    state: u64,
    thread: Option<Arc<str>>,
}

impl Revision {
    /// The answer depends on nothing else, and serves every thread.
    pub const FIXED: Self = Self { state: 0, thread: None };

    /// The answer depends on `state`, and serves every thread. Its tools must then hold nothing of one thread.
    pub fn shared(state: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        state.hash(&mut hasher);
        Self { state: hasher.finish(), thread: None }
    }

    /// The answer depends on `state`, and serves this step's thread only.
    pub fn of_thread(step: &StepContext, state: impl Hash) -> Self {
        Self { thread: Some(step.thread().id().into()), ..Self::shared(state) }
    }

    /// Whether it serves every thread.
    pub fn is_shared(&self) -> bool {
        self.thread.is_none()
    }
}

/// What one contributor offers for a step.
#[derive(Default)]
pub struct Contribution {
    /// All that it holds, for a [runtime](crate::runtime).
    pub parts: ContributionParts,
}

/// What a [`Contribution`] holds.
#[derive(Default)]
pub struct ContributionParts {
    /// The tools, in order.
    pub tools: Vec<Arc<dyn ToolExecutor>>,
    /// The tools that the provider runs.
    pub hosted: Vec<ToolSpec>,
    /// The tools that are not offered, each with the reason.
    pub withheld: Vec<(ToolName, String)>,
    /// Why a tool is offered, by its name.
    pub explained: Vec<(ToolName, String)>,
    /// The problems met so far.
    pub diagnostics: Vec<Diagnostic>,
    /// Each ends the description of the tool that it names.
    pub inventories: Vec<(ToolName, String)>,
    /// The namespaces whose tools may come and go.
    pub changing_namespaces: Vec<String>,
    /// The effects that tools stand for.
    pub effects: Vec<GuardedEffect>,
    /// Tools that can do nothing without an effect.
    pub dependents: Vec<(ToolName, EffectKind)>,
    /// Text for the model.
    pub instructions: Vec<String>,
}

impl Contribution {
    /// Offers a tool.
    pub fn add(&mut self, tool: impl ToolExecutor) -> &mut Self {
        self.add_shared(Arc::new(tool))
    }

    /// Offers a tool that is kept between steps.
    pub fn add_shared(&mut self, tool: Arc<dyn ToolExecutor>) -> &mut Self {
        self.parts.tools.push(tool);
        self
    }

    /// Offers a tool if its gate is open, and otherwise records why not.
    pub fn add_if(&mut self, open: bool, tool: impl ToolExecutor, why_not: impl Into<String>) -> &mut Self {
        if open { self.add(tool) } else { self.withhold(tool.name(), why_not) }
    }

    /// Offers a tool that the provider runs itself.
    pub fn add_hosted(&mut self, spec: impl Into<ToolSpec>) -> &mut Self {
        self.parts.hosted.push(spec.into());
        self
    }

    /// Records why a tool that is offered here has its exposure, such as why it is hidden in this step.
    pub fn explain(&mut self, tool: impl Into<ToolName>, reason: impl Into<String>) -> &mut Self {
        self.parts.explained.push((tool.into(), reason.into()));
        self
    }

    /// Records that a tool is gated off, so that the plan can say why.
    pub fn withhold(&mut self, tool: impl Into<ToolName>, reason: impl Into<String>) -> &mut Self {
        self.parts.withheld.push((tool.into(), reason.into()));
        self
    }

    /// Ends the description of a tool that is offered here with a list of what it can reach now.
    ///
    /// A changed description would void the provider's cache, and some models' reasoning. So a thread goes on sending
    /// its first list, and gives the model a new one in a message.
    pub fn inventory(&mut self, tool: impl Into<ToolName>, list: impl Into<String>) -> &mut Self {
        self.parts.inventories.push((tool.into(), list.into()));
        self
    }

    /// Says that deferred tools come and go in this namespace with nobody's say, as a server's do. A search is then
    /// on offer before they arrive, so that the tool list need not change.
    pub fn changing_namespace(&mut self, namespace: impl Into<String>) -> &mut Self {
        self.parts.changing_namespaces.push(namespace.into());
        self
    }

    /// Adds to the request's instructions, after the host's and those of earlier sources.
    ///
    /// The text is left out if it names one of this source's tools, in backticks, that the model cannot reach in this
    /// step, or if it can reach none of them. So give each tool a text of its own. A tool that is renamed gets its new name.
    ///
    /// Keep the text the same from step to step: a change voids the provider's cache, and some models' reasoning.
    pub fn instruct(&mut self, text: impl Into<String>) -> &mut Self {
        self.parts.instructions.push(text.into());
        self
    }

    /// Says that some of its tools stand for an effect. Say so also in a step that withholds them.
    pub fn guard_effect(&mut self, effect: GuardedEffect) -> &mut Self {
        self.parts.effects.push(effect);
        self
    }

    /// Says that a tool can do nothing without an effect, so that it leaves the plan when the effect is removed.
    pub fn needs_effect(&mut self, tool: impl Into<ToolName>, kind: EffectKind) -> &mut Self {
        self.parts.dependents.push((tool.into(), kind));
        self
    }

    /// Tells the host of a problem.
    pub fn warn(&mut self, message: impl Into<String>) -> &mut Self {
        self.parts.diagnostics.push(Diagnostic::warning(message));
        self
    }
}

impl fmt::Debug for Contribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = self.parts.tools.len() + self.parts.hosted.len();
        f.debug_struct("Contribution").field("tools", &tools).finish_non_exhaustive()
    }
}
