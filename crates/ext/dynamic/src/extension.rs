use std::time::Duration;

use toolyard_extension_api::{
    Contribution, Rank, Revision, StepContext, ToolContributor, ToolError, async_trait,
};

use crate::saved::{self, Unreadable};
use crate::tool::{DynamicTool, NO_CLIENT};
use crate::{Declarations, DynamicClient};

const CHILD: &str = "a client's tools are not passed on to child agents";

/// Offers each thread the tools of its [`Declarations`], and sends their calls to its [`DynamicClient`].
///
/// A child agent gets none.
///
/// Without a client the tools are withheld, unless the thread waits for answers. Dynamic tools rank after
/// built-ins, MCP tools and other extensions. If one of those has the same name, it wins, and the host gets a
/// diagnostic that names both sources. With `AgentBuilder::strict_names` the clash fails the turn. A spec over
/// `max_spec_bytes` is skipped with a diagnostic too.
#[derive(Clone, Debug)]
#[must_use]
pub struct DynamicTools {
    timeout: Duration,
}

impl Default for DynamicTools {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(300) }
    }
}

impl DynamicTools {
    /// With the default time-out. A thread without declarations gets nothing from it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how long a client may take over one call. The default is 5 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }
}

#[async_trait]
impl ToolContributor for DynamicTools {
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        if !is_child(step) {
            saved::reconcile(step).await;
        }
        Ok(())
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let data = step.thread().data();
        let Some(declarations) = data.get::<Declarations>() else {
            if let Some(cause) = data.get::<Unreadable>() {
                tools.warn(format!("this thread's saved dynamic tools are not offered: {}", cause.0));
            }
            return;
        };
        let (offered, reason) = if is_child(step) {
            (false, CHILD)
        } else {
            (step.capability::<dyn DynamicClient>().is_some() || step.settings().waits_for_answers, NO_CLIENT)
        };
        for spec in declarations.specs() {
            for function in spec.functions() {
                tools.add_if(offered, DynamicTool::new(spec, function, self.timeout), reason);
            }
        }
    }

    /// After the host's own tools, so that a client cannot take their names.
    fn rank(&self) -> Rank {
        Rank(10)
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let data = step.thread().data();
        Some(match data.get::<Declarations>().map(|declarations| declarations.id()) {
            None if data.get::<Unreadable>().is_none() => Revision::FIXED,
            id => Revision::of_thread(step, id),
        })
    }
}

/// A child shares the data that its parent started with, which lacks declarations that were restored or changed since.
fn is_child(step: &StepContext) -> bool {
    step.settings().role.depth() > 0
}
