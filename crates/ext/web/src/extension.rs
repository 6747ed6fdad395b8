use toolyard_extension_api::{
    Contribution, Extension, Extensions, Feature, Revision, StepContext, ToolContributor,
};

use crate::settings::Web;
use crate::tool;

/// Offers `web.run`. Off by default.
pub const STANDALONE_WEB_SEARCH: Feature = Feature::off("standalone_web_search");

impl Extension for Web {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets(self.backend.iter().flat_map(|backend| backend.secrets()));
        extensions.contributor(Installed(self));
    }
}

struct Installed(Web);

impl ToolContributor for Installed {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        if step.enabled(STANDALONE_WEB_SEARCH) {
            tools.add(tool::run(self.0.clone()));
        } else {
            tools.withhold(tool::NAME, "the feature `standalone_web_search` is off");
        }
    }

    fn name(&self) -> &str {
        "Web"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
