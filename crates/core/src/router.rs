use std::fmt;
use std::sync::Arc;

use toolyard_extension_api::runtime::RuntimeSlot;
use toolyard_extension_api::{
    Diagnostic, History, PlannedTool, Prompt, Severity, StepContext, ToolExecutor, ToolInvocation, ToolList,
    ToolName,
};

use crate::contain::contain;
use crate::installed::Installed;
use crate::plan::{PlannedTools, Runtimes};

/// One step's tools: what the model is shown, and what its calls reach. Both come from one plan. Clones share it.
#[derive(Clone)]
pub struct ToolRouter(Arc<Inner>);

struct Inner {
    installed: Arc<Installed>,
    step: StepContext,
    registry: ToolRegistry,
    unprepared: Vec<Diagnostic>,
}

/// Finds the executor behind a name. It joins a plan, which steps share, to this step's executors.
pub(crate) struct ToolRegistry {
    plan: PlannedTools,
    runtimes: Vec<Runtimes>,
}

/// A tool that can be run.
#[derive(Clone, Copy)]
pub(crate) struct Registered<'a> {
    pub(crate) planned: &'a PlannedTool,
    pub(crate) executor: &'a dyn ToolExecutor,
}

impl Registered<'_> {
    /// The call under the name that the tool's author gave it, so that a rename breaks no handler and evades no hook.
    pub(crate) fn declared(&self, call: &ToolInvocation) -> ToolInvocation {
        call.with_tool(self.planned.declared_name().clone())
    }
}

impl ToolRegistry {
    /// Lookup is exact. A hosted tool has no executor, and so is not found.
    pub(crate) fn get(&self, name: &ToolName) -> Option<Registered<'_>> {
        let planned = self.plan.get(name)?;
        let executor = match planned.runtime() {
            RuntimeSlot::Contributed { source, index } => self.runtimes.get(*source)?.get(*index)?,
            RuntimeSlot::Surface(executor) => executor,
            RuntimeSlot::Hosted => return None,
        };
        Some(Registered { planned, executor: &**executor })
    }
}

impl ToolRouter {
    pub(crate) fn new(
        installed: Arc<Installed>,
        step: StepContext,
        plan: PlannedTools,
        runtimes: Vec<Runtimes>,
        unprepared: Vec<Diagnostic>,
    ) -> Self {
        Self(Arc::new(Inner { installed, step, registry: ToolRegistry { plan, runtimes }, unprepared }))
    }

    /// The specs for the request. They serialise to the Responses API's `tools`.
    pub fn model_visible_specs(&self) -> &ToolList {
        self.plan().visible()
    }

    /// A request with this step's tools, its extensions' instructions and its model's settings.
    /// Searches in it lose the hits that this step lacks.
    pub fn prompt(&self, input: History) -> Prompt {
        let model = self.step().model();
        let input = crate::found::without_lost_tools(input, self.plan(), model);
        let mut prompt = Prompt::new(input, self.model_visible_specs().clone());
        prompt.instructions = self.plan().instructions().cloned();
        prompt.parallel_tool_calls = model.supports_parallel_tool_calls && !model.use_responses_lite;
        prompt.cache_key = Some(self.step().thread().id().to_owned());
        prompt
    }

    /// Every tool with its source, exposure and cost, and every tool that was left out with the reason.
    pub fn plan(&self) -> &PlannedTools {
        &self.0.registry.plan
    }

    /// The problems that planning met.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.unprepared.iter().chain(self.plan().diagnostics())
    }

    /// The first problem that should keep the plan from being used.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.diagnostics().find(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Whether this tool says that it changes nothing.
    pub fn is_read_only(&self, tool: &ToolName) -> bool {
        self.registry().get(tool).is_some_and(|tool| contain(|| tool.executor.is_read_only()) == Ok(true))
    }

    /// The step that was planned.
    pub fn step(&self) -> &StepContext {
        &self.0.step
    }

    /// The tool of a call, which a handler knows by its declared name only.
    pub(crate) fn calling(&self, call: &ToolInvocation) -> Option<&PlannedTool> {
        self.plan().get(call.planned_name())
    }

    pub(crate) fn registry(&self) -> &ToolRegistry {
        &self.0.registry
    }

    pub(crate) fn installed(&self) -> &Installed {
        &self.0.installed
    }
}

impl fmt::Debug for ToolRouter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolRouter")
            .field("step", self.step())
            .field("plan", self.plan())
            .finish_non_exhaustive()
    }
}
