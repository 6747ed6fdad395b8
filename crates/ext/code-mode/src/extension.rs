use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use toolyard_extension_api::{
    Catalog, Contribution, Extension, Extensions, Feature, PayloadKind, Placement, PlannedTool, Revision,
    StepContext, SurfaceContributor, ToolExposure, ToolMode, ToolName, ToolShapes,
};

use crate::describe;
use crate::exec::Exec;
use crate::message::Limits;
use crate::runner::Runner;
use crate::toolbox::Toolbox;
use crate::wait::Wait;

const MIB: usize = 1024 * 1024;

const BESIDE: &str = "When work takes many calls, or only a small part of a large result matters, write one script for \
    `exec`. Make a single call directly.";
const ONLY: &str = "A tool that is not in your tool list is called from a script in `exec`, which declares them. That \
    holds for the tools that these instructions name too. Put calls that belong together in one script.";

/// Offers `exec` and `wait` in every step whose tool mode is not `Direct`.
#[derive(Clone, Debug)]
pub struct CodeMode {
    excluded: BTreeSet<String>,
    limits: Limits,
    max_cells: usize,
    runner: Runner,
}

impl CodeMode {
    /// Code mode with the default limits.
    pub fn new() -> Self {
        let limits = Limits {
            memory_bytes: 256 * MIB,
            cpu_time: Duration::from_secs(30),
            nested_calls: 10_000,
            output_bytes: 16 * MIB,
        };
        Self { excluded: BTreeSet::new(), limits, max_cells: 16, runner: Runner::InProcess }
    }

    /// Runs each script in a worker process, which can be killed whatever the script does. By default a script runs on
    /// a thread of this process. The Tokio runtime must have I/O enabled.
    #[cfg(unix)]
    #[must_use]
    pub fn workers(mut self, workers: crate::runner::Workers) -> Self {
        self.runner = Runner::Workers(workers);
        self
    }

    /// Closes these namespaces to scripts. The model can still call their tools directly, in every mode.
    #[must_use]
    pub fn exclude_namespaces(mut self, namespaces: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.excluded.extend(namespaces.into_iter().map(Into::into));
        self
    }

    /// Sets how much memory one script may use. The default is 256 MiB.
    #[must_use]
    pub fn max_memory_bytes(mut self, bytes: usize) -> Self {
        self.limits.memory_bytes = bytes;
        self
    }

    /// Sets how long one script may compute, apart from waiting for tools and timers. The default is 30 seconds.
    #[must_use]
    pub fn max_cpu_time(mut self, time: Duration) -> Self {
        self.limits.cpu_time = time;
        self
    }

    /// Sets how many tool calls one script may make. The default is 10,000.
    #[must_use]
    pub fn max_nested_calls(mut self, calls: usize) -> Self {
        self.limits.nested_calls = calls;
        self
    }

    /// Sets how much one script may print before it fails. The default is 16 MiB, of which the model sees a cut.
    #[must_use]
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.limits.output_bytes = bytes;
        self
    }

    /// Sets how many scripts of one turn may run at once. The default is 16.
    #[must_use]
    pub fn max_cells(mut self, cells: usize) -> Self {
        self.max_cells = cells;
        self
    }

    fn opens(&self, tool: &PlannedTool) -> bool {
        tool.exposure().is_nestable()
            && matches!(tool.spec().payload_kind(), Some(PayloadKind::Function | PayloadKind::Custom))
            && !tool.name().namespace().is_some_and(|namespace| self.excluded.contains(namespace))
    }
}

impl Default for CodeMode {
    fn default() -> Self {
        Self::new()
    }
}

impl Extension for CodeMode {
    fn install(self, extensions: &mut Extensions) {
        extensions.surface(Surface(self));
    }
}

struct Surface(CodeMode);

/// Without `exec`, the other tools must stay in the list, whatever the mode.
fn closed_gate(step: &StepContext) -> Option<&'static str> {
    let settings = step.settings();
    if settings.tool_mode() == ToolMode::Direct {
        let asked = step.enabled(Feature::CODE_MODE) || step.enabled(Feature::CODE_MODE_ONLY);
        Some(match step.model().tool_mode {
            Some(ToolMode::Direct) => "the model's `tool_mode` is `direct`",
            None if !asked => "the features `code_mode` and `code_mode_only` are off",
            _ => "the role's tool mode is `direct`",
        })
    } else if settings.provider.tool_shapes == ToolShapes::FunctionsOnly {
        Some("the provider takes only functions, and nothing lowers a freeform tool")
    } else if !settings.role.allows(&Exec::NAME.into()) {
        Some("the role excludes `exec`")
    } else {
        None
    }
}

impl SurfaceContributor for Surface {
    fn contribute(&self, step: &StepContext, catalog: &mut Catalog, tools: &mut Contribution) {
        let mode = step.settings().tool_mode();
        if let Some(reason) = closed_gate(step) {
            if mode != ToolMode::Direct {
                tools.warn(format!("code mode is off in this step: {reason}"));
            }
            tools.withhold(Exec::NAME, reason).withhold(Wait::NAME, reason);
            return;
        }
        let open: Vec<_> = catalog.tools_mut().filter(|tool| self.0.opens(tool)).collect();
        let toolbox = Toolbox::new(open.iter().map(|tool| &**tool).collect());
        let mut description = describe::ExecDescription::default();
        for (tool, entry) in open.into_iter().zip(toolbox.entries()) {
            let deferred = tool.exposure() == ToolExposure::Deferred;
            match (mode == ToolMode::CodeModeOnly, deferred) {
                (true, true) => {
                    tool.mark_findable();
                    description.announce(entry);
                }
                (true, false) => {
                    tool.unlist("the tool mode is `code_mode_only`, so only scripts call it");
                    description.declare(entry);
                }
                (false, true) if tool.is_findable() => description.announce(entry),
                // A deferred tool that no search finds is about to be listed too.
                (false, _) => tool.set_description(describe::with_signature(entry)),
            }
        }
        tools.inventory(Exec::NAME, description.inventory());
        tools.instruct(if mode == ToolMode::CodeModeOnly { ONLY } else { BESIDE });
        let description = description.text(mode, &self.0.limits);
        let (limits, max_cells, runner) = (self.0.limits.clone(), self.0.max_cells, self.0.runner.clone());
        tools.add(Exec { description, toolbox: Arc::new(toolbox), limits, max_cells, runner }).add(Wait);
    }

    fn reserved_names(&self, step: &StepContext) -> Vec<ToolName> {
        closed_gate(step).map_or_else(|| vec![Exec::NAME.into(), Wait::NAME.into()], |_| Vec::new())
    }

    fn placement(&self) -> Placement {
        Placement::Prepend
    }

    fn name(&self) -> &str {
        "CodeMode"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
