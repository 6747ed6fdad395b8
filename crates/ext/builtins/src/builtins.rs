use toolyard_extension_api::{Contribution, Rank, Revision, StepContext, ToolContributor};

use crate::{clock, context, plan};

/// The plan, context and clock tools, each behind its own feature.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builtins {
    sleep: bool,
}

impl Builtins {
    /// All of them but `clock.sleep`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the clock also offers `clock.sleep`, with which a model can hold a turn for up to 12 hours.
    pub fn with_sleep(mut self, enabled: bool) -> Self {
        self.sleep = enabled;
        self
    }
}

impl ToolContributor for Builtins {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        plan::contribute(step, tools);
        context::contribute(step, tools);
        clock::contribute(step, tools, self.sleep);
    }

    fn rank(&self) -> Rank {
        Rank::Utilities
    }

    // The gates read only the step's settings and which capabilities are present.
    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
