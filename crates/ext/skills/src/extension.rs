use toolyard_extension_api::{
    Contribution, Feature, Revision, StepContext, ToolContributor, ToolError, async_trait,
};

use crate::library::Scanned;
use crate::settings::Skills;
use crate::tools;

/// Offers the `skills` tools. Off by default.
pub const SKILLS: Feature = Feature::off("skills");

#[async_trait]
impl ToolContributor for Skills {
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        if step.enabled(SKILLS) {
            self.library(step.thread()).await?;
        }
        Ok(())
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let Some(scanned) = step.thread().data().get::<Scanned>().filter(|_| step.enabled(SKILLS)) else {
            return withhold(tools, "the feature `skills` is off");
        };
        for warning in scanned.library.warnings.iter().chain(&scanned.library.host_warnings) {
            tools.warn(warning);
        }
        if scanned.library.skills.is_empty() {
            let but = if scanned.library.hidden.is_empty() {
                ""
            } else {
                ", but for those with `disable-model-invocation`"
            };
            return withhold(
                tools,
                &format!("there is no usable skill in the folders {:?}{but}", self.folders),
            );
        }
        let index = scanned.library.index(self.max_index_bytes);
        tools.add(tools::list(self)).add(tools::read(self, &index)).inventory(tools::READ, index);
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(
            step.thread().data().get::<Scanned>().map_or(Revision::FIXED, |scanned| scanned.revision.clone()),
        )
    }
}

fn withhold(tools: &mut Contribution, reason: &str) {
    tools.withhold(tools::LIST, reason).withhold(tools::READ, reason);
}
