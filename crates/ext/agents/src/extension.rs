use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Extension, Extensions, Observer, Rank, Revision, StepContext, ToolContributor, ToolError,
    ToolExecutor, TurnContext, TurnOutcome, async_trait,
};

use crate::gate::{self, Family, MULTI_AGENT_V2, RANK, Settings};
use crate::jobs::{Jobs, is_worker};
use crate::tree::Membership;
use crate::{v1, v2};

/// The tools that start and steer other agents.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Agents {
    settings: Settings,
}

impl Agents {
    /// Six children at once, which start none of their own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the depth at which a thread gets no agent tools. The root is at 0, and the default is 1.
    pub fn max_depth(mut self, depth: u32) -> Self {
        self.settings.max_depth = depth;
        self
    }

    /// Sets how many agents one root thread may have at once, at all depths together. The default is 6.
    ///
    /// In the first family an agent counts until it is closed, and in the second while it works. A CSV job holds a
    /// place for each worker that it runs at once.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.settings.max_threads = threads;
        self
    }

    /// Sets how many agents may ever be started under one root thread, which keeps their conversations. The default
    /// is 256.
    pub fn max_spawns(mut self, spawns: usize) -> Self {
        self.settings.max_spawns = spawns;
        self
    }

    /// Gives `spawn_agent` a `model` parameter that takes these names. Offer each with `AgentBuilder::child_model`.
    pub fn models(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.models = names.into_iter().map(Into::into).collect();
        self
    }

    /// Sets the size of a CSV job's largest input file, and of one row's instruction. The default is 16 MiB.
    pub fn max_job_file_bytes(mut self, bytes: u64) -> Self {
        self.settings.jobs.max_file_bytes = bytes;
        self
    }

    /// Sets how many rows a CSV job may have, without the header and empty ones. The default is 10,000.
    pub fn max_job_rows(mut self, rows: usize) -> Self {
        self.settings.jobs.max_rows = rows;
        self
    }

    /// Sets how many columns a CSV job may have. The default is 1,000.
    pub fn max_job_columns(mut self, columns: usize) -> Self {
        self.settings.jobs.max_columns = columns;
        self
    }

    /// Sets the size of the largest result for one row of a CSV job, as JSON. The default is 64 KiB.
    pub fn max_job_result_bytes(mut self, bytes: usize) -> Self {
        self.settings.jobs.max_result_bytes = bytes;
        self
    }

    /// Sets the namespace of the second family, in place of `collaboration`.
    pub fn v2_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.settings.v2_namespace = namespace.into();
        self
    }

    /// Sets whether the second family is closed to scripts, and so stays in the tool list in every tool mode.
    pub fn v2_model_only(mut self, model_only: bool) -> Self {
        self.settings.v2_model_only = model_only;
        self
    }

    /// Sets whether the second family leaves out the choice of [`Self::models`], as it does by default.
    pub fn v2_hide_models(mut self, hide: bool) -> Self {
        self.settings.v2_hides_models = hide;
        self
    }
}

impl Extension for Agents {
    fn install(self, extensions: &mut Extensions) {
        let settings = Arc::new(self.settings);
        let families = [(Family::V1, v1::tools(&settings)), (Family::V2, v2::tools(&settings))];
        extensions.contributor(Jobs::new(Arc::clone(&settings)));
        extensions.contributor(AgentTools { settings, families }).observer(StopDescendants);
    }
}

struct AgentTools {
    settings: Arc<Settings>,
    families: [(Family, Vec<Arc<dyn ToolExecutor>>); 2],
}

#[async_trait]
impl ToolContributor for AgentTools {
    fn contribute(&self, step: &StepContext, contribution: &mut Contribution) {
        let chosen = gate::collaboration(step, &self.settings);
        for (family, tools) in &self.families {
            let why_not = match &chosen {
                Ok(chosen) if chosen == family => None,
                Ok(Family::V1) => {
                    Some("the feature `multi_agent_v2` is off, and the model knows the first family")
                }
                Ok(Family::V2) if step.enabled(MULTI_AGENT_V2) => Some("the feature `multi_agent_v2` is on"),
                Ok(Family::V2) => Some("the model's `multi_agent_version` is `v2`"),
                Err(reason) => Some(reason.as_str()),
            };
            if let Some(spawn) = tools.first().filter(|_| why_not.is_none()) {
                contribution.instruct(format!(
                    "Do most work yourself. Start a sub-agent with `{}` when the user asks for one, or for a large \
                     piece of work that is apart from yours. Give it a whole task, never have two change the same \
                     thing, and check what it reports.",
                    spawn.name()
                ));
            }
            for tool in tools {
                match why_not {
                    None => contribution.add_shared(Arc::clone(tool)),
                    Some(reason) => contribution.withhold(tool.name(), reason),
                };
            }
        }
    }

    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        Membership::take_up_unfinished(step, &self.settings).await?;
        if let Some(membership) = step.thread().data().get::<Membership>() {
            membership.before_step(step);
        }
        Ok(())
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(is_worker(step)))
    }

    fn rank(&self) -> Rank {
        RANK
    }

    fn name(&self) -> &str {
        "Agents"
    }
}

/// Carries the cancel of a turn to every agent below its thread.
struct StopDescendants;

#[async_trait]
impl Observer for StopDescendants {
    async fn turn_finished(&self, turn: &TurnContext, outcome: TurnOutcome) -> Result<(), ToolError> {
        if let Some(membership) =
            turn.thread().data().get::<Membership>().filter(|_| outcome == TurnOutcome::Cancelled)
        {
            membership.interrupt_descendants();
        }
        Ok(())
    }
}
