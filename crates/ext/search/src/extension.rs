use std::fmt;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use toolyard_extension_api::{
    Catalog, Contribution, Extension, Extensions, Revision, StepContext, SurfaceContributor, ToolExposure,
    ToolMode, ToolName, ToolSearch, ToolSearchSpec, ToolSet, ToolShapes,
};

use crate::indexes::{Indexes, is_searchable};
use crate::learning::{EvidenceStore, Learner};
use crate::searcher::Searchers;
use crate::sources::inventory;
use crate::tool::SearchTool;
use crate::{Lexical, Ranker};

const INSTRUCTIONS: &str = "You have more tools than your list shows. Before you say that you cannot do something, or \
    call a tool that is not listed, look for it with `tool_search`.";

/// Offers `tool_search` in every step that has deferred tools, and lends [`ToolSearch`] to other extensions.
///
/// Clones share their indexes, and what they learn.
#[derive(Clone)]
pub struct Search(Searchers);

impl Search {
    /// A search with the [`Lexical`] ranker.
    pub fn new() -> Self {
        Self(Searchers { indexes: Arc::new(Indexes::new(Arc::new(Lexical))), store: None })
    }

    /// Replaces the ranker.
    #[must_use]
    pub fn ranker(mut self, ranker: impl Ranker) -> Self {
        self.0.indexes = Arc::new(Indexes::new(Arc::new(ranker)));
        self
    }

    /// Learns from use: when a search leads to a call that succeeds, searches like it rank that tool higher.
    ///
    /// Each tenant has a file in this folder, which is made when it is first needed and which processes may share. The
    /// files hold no query, but whoever reads one can test whether a word has led to a tool. An ephemeral thread
    /// uses what is there, and adds nothing.
    #[must_use]
    pub fn learn_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.store = Some(Arc::new(EvidenceStore::new(folder.into())));
        self
    }

    /// Waits until what has been learned is saved, which otherwise happens in the background. Call it before the
    /// process ends. The error has the faults that no search has warned of yet.
    pub async fn saved(&self) -> io::Result<()> {
        let Some(store) = &self.0.store else { return Ok(()) };
        let faults = store.save().await;
        if faults.is_empty() { Ok(()) } else { Err(io::Error::other(faults.join("; "))) }
    }
}

impl Default for Search {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").finish_non_exhaustive()
    }
}

impl Extension for Search {
    fn install(self, extensions: &mut Extensions) {
        if let Some(store) = &self.0.store {
            extensions.observer(Learner(Arc::clone(store)));
        }
        extensions.capability::<dyn ToolSearch>(Arc::new(self.0.clone())).surface(Surface(self.0));
    }
}

struct Surface(Searchers);

fn closed_gate(step: &StepContext) -> Option<&'static str> {
    if !step.model().supports_search_tool {
        Some("the model's `supports_search_tool` is false")
    } else if step.settings().provider.tool_shapes == ToolShapes::FunctionsOnly {
        Some("the provider takes only functions, and nothing lowers a search")
    } else if step.settings().tool_mode() == ToolMode::CodeModeOnly {
        Some("the tool mode is `code_mode_only`, so scripts find the deferred tools")
    } else {
        None
    }
}

impl SurfaceContributor for Surface {
    fn contribute(&self, step: &StepContext, catalog: &mut Catalog, tools: &mut Contribution) {
        if let Some(reason) = closed_gate(step) {
            tools.withhold(ToolSearchSpec::NAME, reason);
            return;
        }
        let deferred: ToolSet = catalog
            .tools_mut()
            .filter(|tool| tool.exposure() == ToolExposure::Deferred && is_searchable(tool))
            .map(|tool| {
                tool.mark_findable();
                &*tool
            })
            .collect();
        if deferred.is_empty() && !catalog.awaits_tools() {
            tools.withhold(ToolSearchSpec::NAME, "no searchable tool is deferred");
        } else {
            tools
                .inventory(ToolSearchSpec::NAME, inventory(&deferred))
                .instruct(INSTRUCTIONS)
                .add(SearchTool::new(deferred, &self.0));
        }
    }

    fn reserved_names(&self, step: &StepContext) -> Vec<ToolName> {
        closed_gate(step).map_or_else(|| vec![ToolSearchSpec::NAME.into()], |_| Vec::new())
    }

    fn name(&self) -> &str {
        "Search"
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
