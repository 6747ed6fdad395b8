//! One search of a plan's tools, from the query to the specs: ranked or listed, within bounds, and noted for learning.

use std::sync::Arc;

use toolyard_extension_api::{
    Diagnostic, FunctionCallError, PlannedTool, ToolIndex, ToolInvocation, ToolSearch, ToolSet, ToolSpec,
    async_trait, serde_json,
};

use crate::Part;
use crate::document::source_of;
use crate::finder::DEFAULT_LIMIT;
use crate::indexes::{IndexedBlocks, Indexes, is_searchable};
use crate::learning::{EvidenceStore, TenantEvidence, note_search};
use crate::listing::Listing;
use crate::sources::{NO_MATCH, directory};

pub(crate) const MAX_RESULTS: usize = 32;
const MAX_RESULT_BYTES: usize = 64 * 1024;
const MAX_QUERY_BYTES: usize = 8 * 1024;

/// What the searches of all plans share.
#[derive(Clone)]
pub(crate) struct Searchers {
    pub(crate) indexes: Arc<Indexes>,
    pub(crate) store: Option<Arc<EvidenceStore>>,
}

impl Searchers {
    /// Of tools that are all searchable.
    pub(crate) fn of(&self, tools: ToolSet) -> Searcher {
        Searcher { set: self.indexes.of(&tools), tools, store: self.store.clone() }
    }
}

impl ToolSearch for Searchers {
    fn index(&self, tools: Vec<PlannedTool>) -> Arc<dyn ToolIndex> {
        Arc::new(self.of(tools.iter().filter(|tool| is_searchable(tool)).collect()))
    }
}

#[derive(Clone)]
pub(crate) struct Searcher {
    tools: ToolSet,
    set: Arc<IndexedBlocks>,
    store: Option<Arc<EvidenceStore>>,
}

pub(crate) struct Found {
    pub(crate) specs: Vec<ToolSpec>,
    /// What the model can do next. It holds no text but sources' names, neither the query's nor a tool's.
    pub(crate) note: Option<String>,
    is_by_words: bool,
    /// The tools that were ranked, if none matched.
    missed: Vec<Part>,
}

/// Says of each spec in turn whether the result has room for it. The first always fits, or it could never be loaded.
fn room() -> impl FnMut(&&ToolSpec) -> bool {
    let mut bytes = 0;
    move |spec| {
        let size = serde_json::to_vec(spec).map_or(0, |json| json.len());
        let fits = bytes == 0 || bytes + size <= MAX_RESULT_BYTES;
        bytes += if fits { size } else { 0 };
        fits
    }
}

impl Searcher {
    /// With no `call`, it neither uses what has been learned nor adds to it.
    pub(crate) async fn find(
        &self,
        call: Option<&ToolInvocation>,
        query: &str,
        limit: Option<usize>,
    ) -> Result<Found, FunctionCallError> {
        let refuse = |message: &str| Err(FunctionCallError::respond(message));
        if query.trim().is_empty() {
            return refuse("`query` is empty. Send a tool's name, or a few words for what it should do.");
        }
        if query.len() > MAX_QUERY_BYTES {
            return refuse(&format!(
                "`query` is over the limit of {MAX_QUERY_BYTES} bytes. Send a few words."
            ));
        }
        if limit == Some(0) {
            return refuse("`limit` must be at least 1. Raise it, or leave it out.");
        }
        let limit = limit.map(|limit| limit.min(MAX_RESULTS));
        let learned = call.zip(self.store.as_ref()).map(|(call, store)| store.learned(call.thread()));
        let (this, text, read) = (self.clone(), query.to_owned(), learned.clone());
        let work = move || {
            let listed = this.list(&text, limit.unwrap_or(DEFAULT_LIMIT));
            listed.unwrap_or_else(|| this.rank(&text, limit, read.as_deref()))
        };
        // A cancelled search leaves its build running, for the next one.
        let mut found = tokio::task::spawn_blocking(work)
            .await
            .map_err(|_| FunctionCallError::failed("the search's ranker stopped before it gave a result"))?;
        if let Some((call, learned)) = call.zip(learned) {
            let hits = found.specs.iter().flat_map(ToolSpec::tool_names);
            note_search(call, found.is_by_words.then_some(query), hits, std::mem::take(&mut found.missed));
            learned.warning().into_iter().for_each(|warning| call.emit(Diagnostic::warning(warning)));
        }
        Ok(found)
    }

    fn rank(&self, query: &str, limit: Option<usize>, learned: Option<&TenantEvidence>) -> Found {
        let finder = self.set.finder();
        let places = finder.places(query, limit, &learned.map(TenantEvidence::evidence).unwrap_or_default());
        let tools = places.into_iter().take(MAX_RESULTS).filter_map(|place| self.tools.iter().nth(place));
        let specs: Vec<_> = tools.map(PlannedTool::spec).filter(room()).cloned().collect();
        let note = specs.is_empty().then(|| format!("{NO_MATCH} {}", directory(&self.tools, 0)));
        let missed = if specs.is_empty() { finder.parts().to_vec() } else { Vec::new() };
        Found { specs, note, missed, is_by_words: learned.is_some() && !finder.only_names(query) }
    }

    /// It needs no index. A page ends before the first spec that does not fit, so that the next one has it.
    fn list(&self, query: &str, limit: usize) -> Option<Found> {
        let tools = || self.tools.iter().map(|tool| (tool, Some(source_of(tool)), tool.name())).collect();
        let listing: Listing<'_, &PlannedTool> = Listing::parse(query, limit, tools)?;
        let specs: Vec<_> = listing.page().map(|tool| tool.spec()).take_while(room()).cloned().collect();
        let note = listing.note("`tool_search` has listed", specs.len(), |skip| directory(&self.tools, skip));
        Some(Found { specs, note: Some(note), is_by_words: false, missed: Vec::new() })
    }
}

#[async_trait]
impl ToolIndex for Searcher {
    async fn search(&self, query: &str, limit: Option<usize>) -> Result<Vec<ToolSpec>, FunctionCallError> {
        Ok(self.find(None, query, limit).await?.specs)
    }

    async fn search_for(
        &self,
        call: &ToolInvocation,
        query: &str,
        limit: Option<usize>,
    ) -> Result<Vec<ToolSpec>, FunctionCallError> {
        Ok(self.find(Some(call), query, limit).await?.specs)
    }
}
