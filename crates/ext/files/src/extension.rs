use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, EffectKind, Extension, Extensions, FileEditor, PatchWatcher, Rank, Revision, StepContext,
    ToolContributor,
};

use crate::change::{self, Change};
use crate::known::LearnFromPatches;
use crate::read::{self, ReadFile};
use crate::search::{self, SearchFiles};

/// A text for each tool, since a rule may remove any of them.
const INSTRUCTIONS: [&str; 4] = [
    "Find code with `search_files`.",
    "Look at a file with `read_file` before you change it.",
    "Change files with `edit_file` rather than with commands, so that the user can review your edits and take them back.",
    "Use `write_file` for a new file, or to replace all of one.",
];

/// Offers the file tools where there is an environment and the model's `file_tools` is on. It needs the patch extension.
#[derive(Clone, Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct Files {}

impl Files {
    /// The extension.
    pub fn new() -> Self {
        Self {}
    }
}

impl Extension for Files {
    fn install(self, extensions: &mut Extensions) {
        extensions.contributor(Offer).capability::<dyn PatchWatcher>(Arc::new(LearnFromPatches));
    }
}

struct Offer;

impl ToolContributor for Offer {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let environments = step.settings().environments.len();
        let reason = match step.capability::<dyn FileEditor>() {
            _ if environments == 0 => "there is no environment",
            _ if step.model().file_tools != Some(true) => "the model's `file_tools` is not `true`",
            None => "the patch extension is not installed",
            Some(_) => {
                let has_choice = environments > 1;
                tools.add(ReadFile { has_choice }).add(SearchFiles { has_choice });
                for kind in [change::Kind::Edit, change::Kind::Write] {
                    tools.add(Change { kind, has_choice }).needs_effect(kind.name(), EffectKind::FileChanges);
                }
                INSTRUCTIONS.into_iter().for_each(|text| _ = tools.instruct(text));
                return;
            }
        };
        for name in [read::NAME, search::NAME, change::Kind::Edit.name(), change::Kind::Write.name()] {
            tools.withhold(name, reason);
        }
    }

    fn name(&self) -> &str {
        "Files"
    }

    /// The names are common ones, so a host's or a client's own tool keeps its name.
    fn rank(&self) -> Rank {
        Rank(15)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
