//! Offers the tool to each step that passes the gates.

use std::sync::Arc;

use toolyard_extension_api::{Contribution, Extension, Extensions, Revision, StepContext, ToolContributor};

use crate::api::Api;
use crate::settings::ImageGen;
use crate::tool;

impl Extension for ImageGen {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets(&self.key);
        extensions.contributor(Installed(Arc::new(Api::new(self))));
    }
}

struct Installed(Arc<Api>);

impl ToolContributor for Installed {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        match self.0.settings.closed_gate(step) {
            Some(reason) => tools.withhold(tool::NAME, reason),
            None => tools.add(tool::imagegen(Arc::clone(&self.0))),
        };
    }

    fn name(&self) -> &str {
        "ImageGen"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
