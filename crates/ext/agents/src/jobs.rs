//! CSV jobs: one worker for each row of a table.

mod asides;
mod job;
mod layout;
mod limits;
mod output;
mod report;
mod spawn;
mod summary;
mod table;
mod template;
mod workers;

use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Feature, Rank, Revision, StepContext, ToolContributor, TypedTool,
};

pub(crate) use self::report::is_worker;
use crate::gate::{self, RANK, Settings};
pub(crate) use limits::JobLimits;
use report::Receipt;
use spawn::SpawnOnCsv;

/// Offers `spawn_agents_on_csv`. Off by default.
pub const ENABLE_FANOUT: Feature = Feature::off("enable_fanout");

pub(crate) struct Jobs {
    settings: Arc<Settings>,
    spawn: SpawnOnCsv,
    report: TypedTool<Receipt>,
}

impl Jobs {
    pub(crate) fn new(settings: Arc<Settings>) -> Self {
        Self { spawn: SpawnOnCsv::new(Arc::clone(&settings)), report: report::tool(), settings }
    }

    fn may_spawn(&self, step: &StepContext) -> Result<(), String> {
        if !step.enabled(ENABLE_FANOUT) {
            return Err("the feature `enable_fanout` is off".into());
        }
        gate::collaboration(step, &self.settings)?;
        if step.settings().environments.is_empty() {
            return Err("the thread has no environment to read a file from".into());
        }
        if !step.settings().role.allows(&report::NAME.into()) {
            return Err(format!("the role excludes `{}`, so no worker could report", report::NAME));
        }
        Ok(())
    }
}

impl ToolContributor for Jobs {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        match self.may_spawn(step) {
            Ok(()) => tools.add(self.spawn.clone()),
            Err(reason) => tools.withhold(spawn::NAME, reason),
        };
        tools.add_if(is_worker(step), self.report.clone(), report::NOT_A_WORKER);
    }

    fn rank(&self) -> Rank {
        RANK
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(is_worker(step)))
    }
}
