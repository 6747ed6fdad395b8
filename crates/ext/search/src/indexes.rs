//! One lazily built index for each set of tools, shared by steps and threads.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use toolyard_extension_api::{
    FunctionCallError, PlannedTool, ToolIndex, ToolSearch, ToolSpec, async_trait, serde_json,
};

use crate::{Document, Finder, Ranker};

pub(crate) const MAX_RESULTS: usize = 32;
const MAX_RESULT_BYTES: usize = 64 * 1024;
const MAX_QUERY_BYTES: usize = 8 * 1024;
/// How many indexes outlive the plans that use them.
const KEPT: usize = 4;

pub(crate) fn is_searchable(tool: &PlannedTool) -> bool {
    tool.search_info().is_some() && !tool.spec().functions().is_empty()
}

pub(crate) struct Indexes {
    pub(crate) ranker: Arc<dyn Ranker>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    alive: Vec<Weak<ToolSet>>,
    recent: VecDeque<Arc<ToolSet>>,
}

struct ToolSet {
    tools: Vec<PlannedTool>,
    ranker: Arc<dyn Ranker>,
    finder: OnceLock<Finder>,
}

impl Indexes {
    pub(crate) fn new(ranker: Arc<dyn Ranker>) -> Self {
        Self { ranker, known: Mutex::default() }
    }
}

impl ToolSearch for Indexes {
    fn index(&self, mut tools: Vec<PlannedTool>) -> Arc<dyn ToolIndex> {
        tools.retain(is_searchable);
        // Looking and adding under one lock gives plans that race the same set, and so one build.
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.alive.retain(|set| set.strong_count() > 0);
        let equal = known.alive.iter().filter_map(Weak::upgrade).find(|set| set.holds(&tools));
        let set = equal.unwrap_or_else(|| {
            let set = Arc::new(ToolSet { tools, ranker: Arc::clone(&self.ranker), finder: OnceLock::new() });
            known.alive.push(Arc::downgrade(&set));
            if self.ranker.is_eager() {
                let set = Arc::clone(&set);
                // Without a thread, the first search builds the index.
                let _ = std::thread::Builder::new().spawn(move || _ = set.finder());
            }
            set
        });
        known.recent.retain(|other| !Arc::ptr_eq(other, &set));
        known.recent.push_front(Arc::clone(&set));
        known.recent.truncate(KEPT);
        Arc::new(Shared(set))
    }
}

impl ToolSet {
    fn holds(&self, tools: &[PlannedTool]) -> bool {
        self.tools.len() == tools.len()
            && self.tools.iter().zip(tools).all(|(ours, theirs)| {
                (std::ptr::eq(ours.spec(), theirs.spec()) || ours.spec() == theirs.spec())
                    && ours.search_info() == theirs.search_info()
            })
    }

    fn finder(&self) -> &Finder {
        self.finder.get_or_init(|| {
            Finder::new(&*self.ranker, self.tools.iter().filter_map(Document::of).collect::<Vec<_>>())
        })
    }

    fn search(&self, query: &str, limit: Option<usize>) -> Vec<ToolSpec> {
        let finder = self.finder();
        let places = finder.places(query, limit.map(|limit| limit.min(MAX_RESULTS)));
        let (mut found, mut bytes) = (Vec::new(), 0);
        for spec in places.into_iter().take(MAX_RESULTS).map(|place| self.tools[place].spec()) {
            let size = serde_json::to_vec(spec).map_or(0, |json| json.len());
            // The best match is always given, or a large tool could never be loaded.
            if found.is_empty() || bytes + size <= MAX_RESULT_BYTES {
                bytes += size;
                found.push(spec.clone());
            }
        }
        found
    }
}

struct Shared(Arc<ToolSet>);

#[async_trait]
impl ToolIndex for Shared {
    async fn search(&self, query: &str, limit: Option<usize>) -> Result<Vec<ToolSpec>, FunctionCallError> {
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
        // A cancelled search leaves its build running, for the next one.
        let (set, query) = (Arc::clone(&self.0), query.to_owned());
        tokio::task::spawn_blocking(move || set.search(&query, limit))
            .await
            .map_err(|_| FunctionCallError::failed("the search's ranker stopped before it gave a result"))
    }
}
