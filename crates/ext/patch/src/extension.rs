use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Extension, Extensions, FileEditor, PatchEngine, PatchToolType, Rank, Revision, StepContext,
    ToolContributor,
};

use crate::engine::Engine;
use crate::tool::{ApplyPatch, NAME};
use crate::turn::SendLastDiff;

const ALONE: &str = "\
Change files with `apply_patch` rather than with commands, so that the user can review your edits and take them back. \
Look at the lines first, and quote them exactly. A patch that reports success needs no second look.";
const BESIDE_FILE_TOOLS: &str =
    "To move or delete a file, or to change several files in one step, use `apply_patch`.";

/// Offers `apply_patch` where there is an environment and the model can write patches, and lends a [`PatchEngine`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Patch {
    engine: Engine,
}

impl Patch {
    /// The extension, for files of up to 16 MiB.
    pub fn new() -> Self {
        Self { engine: Engine { max_file_bytes: 16 << 20 } }
    }

    /// Sets the size of the largest file that a patch can edit, move or replace. A larger one can still be deleted.
    pub fn max_file_bytes(mut self, bytes: u64) -> Self {
        self.engine.max_file_bytes = bytes;
        self
    }
}

impl Default for Patch {
    fn default() -> Self {
        Self::new()
    }
}

impl Extension for Patch {
    fn install(self, extensions: &mut Extensions) {
        extensions
            .contributor(Offer(self.engine))
            .observer(SendLastDiff)
            .capability::<dyn FileEditor>(Arc::new(self.engine))
            .capability::<dyn PatchEngine>(Arc::new(self.engine));
    }
}

struct Offer(Engine);

impl ToolContributor for Offer {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        tools.guard_effect(crate::tool::file_changes());
        let environments: Vec<_> = step.settings().environments.iter().map(|info| info.id.clone()).collect();
        if environments.is_empty() {
            tools.withhold(NAME, "there is no environment");
        } else if step.model().apply_patch_tool_type != PatchToolType::Freeform {
            tools.withhold(NAME, "the model's `apply_patch_tool_type` is not `freeform`");
        } else {
            tools.add(ApplyPatch { engine: self.0, environments });
            tools.instruct(if step.model().file_tools == Some(true) { BESIDE_FILE_TOOLS } else { ALONE });
        }
    }

    fn name(&self) -> &str {
        "Patch"
    }

    /// With the built-in tools, before those whose names come from outside.
    fn rank(&self) -> Rank {
        Rank(-30)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
