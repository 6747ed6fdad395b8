use std::path::Path;
use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Diagnostic, Extension, Extensions, Feature, Revision, StepContext, ToolContributor,
    ToolError, ToolExecutor, async_trait,
};

use crate::database::Database;
use crate::meter::Meter;
use crate::{Goal, GoalError, store, tools};

/// Offers the goal tools. On by default. Turn it off for a thread that should have no goals: one that is not saved, say.
pub const GOALS: Feature = Feature::on("goals");

/// The goal extension, and the host's way to read goals. Clones share the database.
#[derive(Clone, Debug)]
pub struct Goals {
    pub(crate) database: Arc<Database>,
}

impl Goals {
    /// Keeps goals in a SQLite file, which other processes may share.
    ///
    /// An existing file is checked now, by a short read that waits for no lock. A missing one is made, with its
    /// folder, when the first goal is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, GoalError> {
        Ok(Self { database: Arc::new(Database::open(path.as_ref())?) })
    }

    /// Keeps goals until the last clone is dropped.
    pub fn in_memory() -> Self {
        Self { database: Arc::new(Database::in_memory()) }
    }

    /// A thread's latest goal, finished or not. A step that is still running has not been charged to it yet.
    pub async fn get(&self, thread_id: &str) -> Result<Option<Goal>, GoalError> {
        let thread_id = thread_id.to_owned();
        self.database.read(move |db| store::current(db, &thread_id)).await
    }
}

impl Extension for Goals {
    fn install(self, extensions: &mut Extensions) {
        let meter = Meter(self.clone());
        extensions.observer(meter.clone()).contributor(GoalTools { goals: self, meter });
    }
}

struct GoalTools {
    goals: Goals,
    meter: Meter,
}

#[async_trait]
impl ToolContributor for GoalTools {
    fn contribute(&self, step: &StepContext, contribution: &mut Contribution) {
        for tool in tools::all(&self.goals) {
            match why_unavailable(step) {
                None => contribution.add(tool),
                Some(reason) => contribution.withhold(tool.name(), reason),
            };
        }
    }

    // An error here would fail the turn, and bookkeeping is not worth that.
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        if let Err(error) = self.meter.settle(step.turn()).await {
            step.turn().emit(Diagnostic::warning(format!("a step was not charged to the goal yet: {error}")));
        }
        Ok(())
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(why_unavailable(step)))
    }

    fn name(&self) -> &str {
        "Goals"
    }
}

pub(crate) fn why_unavailable(step: &StepContext) -> Option<&'static str> {
    if !step.enabled(GOALS) {
        Some("the feature `goals` is off")
    } else if step.settings().role.depth() > 0 {
        Some("a sub-agent works on its parent's task, and has no goal of its own")
    } else {
        None
    }
}
