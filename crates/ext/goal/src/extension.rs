use std::fmt;
use std::path::Path;
use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Extension, Extensions, Revision, SavedThreads, StepContext, ToolContributor, ToolError,
    ToolExecutor, async_trait,
};

use crate::accounts::Accounts;
use crate::database::Database;
use crate::meter::{self, Meter, why_unavailable};
use crate::{Goal, GoalError, tools};

/// The goal extension, and the host's way to read goals. Each goal lives in its thread's log.
#[derive(Clone, Default)]
pub struct Goals(Arc<Accounts>);

impl Goals {
    /// Goals that need no file of their own.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, with a copy of each goal in this SQLite file, so that it outlives a thread that has no log.
    ///
    /// An existing file is checked now, by a short read that waits for no lock. A missing one holds no goals.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, GoalError> {
        Ok(Self(Arc::new(Accounts::with_database(Database::open(path.as_ref())?))))
    }

    /// A thread's latest goal, finished or not.
    ///
    /// The thread is open in an agent that has these goals, or is in that agent's store, or in the file.
    /// A step that is still running here has not been charged yet.
    pub async fn get(&self, thread_id: &str) -> Result<Option<Goal>, GoalError> {
        self.0.goal(thread_id).await
    }

    /// Deletes a thread's goals from the file. Call it when the thread is deleted.
    pub async fn forget(&self, thread_id: &str) -> Result<(), GoalError> {
        self.0.forget(thread_id).await
    }
}

impl Extension for Goals {
    fn install(self, extensions: &mut Extensions) {
        extensions.lent::<dyn SavedThreads>().iter().for_each(|store| self.0.add_store(store));
        extensions.observer(Meter(Arc::clone(&self.0))).contributor(GoalTools(self.0));
    }
}

impl fmt::Debug for Goals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Goals").finish_non_exhaustive()
    }
}

struct GoalTools(Arc<Accounts>);

#[async_trait]
impl ToolContributor for GoalTools {
    fn contribute(&self, step: &StepContext, contribution: &mut Contribution) {
        for tool in tools::all(&self.0) {
            match why_unavailable(step) {
                None => contribution.add(tool),
                Some(reason) => contribution.withhold(tool.name(), reason),
            };
        }
    }

    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        meter::begin_step(step).await;
        Ok(())
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(why_unavailable(step)))
    }

    fn name(&self) -> &str {
        "Goals"
    }
}
