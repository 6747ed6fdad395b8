use toolyard::{Contribution, Revision, StepContext, ToolContributor};

/// Stands in for an extension that is not installed, so that a plan can say why its tools are missing.
pub(super) struct Withheld {
    pub(super) source: &'static str,
    pub(super) tools: &'static [&'static str],
    pub(super) reason: &'static str,
}

impl ToolContributor for Withheld {
    fn contribute(&self, _step: &StepContext, contribution: &mut Contribution) {
        for &tool in self.tools {
            contribution.withhold(tool, self.reason);
        }
    }

    fn name(&self) -> &str {
        self.source
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
