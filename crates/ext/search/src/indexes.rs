//! One lazily built index for each set of tools, shared by steps and threads. Sets that differ share their equal parts.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use toolyard_extension_api::{
    FunctionCallError, PlannedTool, ToolBlock, ToolIndex, ToolSearch, ToolSet, ToolSpec, async_trait,
    serde_json,
};

use crate::pool::Pool;
use crate::{Document, Finder, Part, Ranker};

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
    shelves: Pool<Shelf>,
    sets: Pool<Shelves>,
    recent: VecDeque<Arc<Shelves>>,
}

/// Stands for every block whose tools look the same to a search, whatever their guards and limits.
struct Shelf {
    block: Arc<ToolBlock>,
    part: OnceLock<Part>,
}

struct Shelves {
    shelves: Vec<Arc<Shelf>>,
    ranker: Arc<dyn Ranker>,
    finder: OnceLock<Finder>,
}

/// What a block keeps, so that it is compared with its shelf only once.
struct Label {
    hash: u64,
    shelf: Mutex<Weak<Shelf>>,
}

fn hash_of(items: impl Iterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.for_each(|item| item.hash(&mut hasher));
    hasher.finish()
}

impl Indexes {
    pub(crate) fn new(ranker: Arc<dyn Ranker>) -> Self {
        Self { ranker, known: Mutex::default() }
    }

    /// An index of tools that are all searchable.
    pub(crate) fn of(&self, tools: ToolSet) -> Arc<dyn ToolIndex> {
        // Looking and adding under one lock gives plans that race the same set, and so one build.
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let shelves: Vec<_> = tools.blocks().iter().map(|block| known.shelf(block)).collect();
        let pointers = || shelves.iter().map(Arc::as_ptr);
        let is_equal = |set: &Shelves| set.shelves.iter().map(Arc::as_ptr).eq(pointers());
        let set = known.sets.get_or_add(hash_of(pointers()), is_equal, || {
            let (shelves, ranker) = (shelves.clone(), Arc::clone(&self.ranker));
            let set = Arc::new(Shelves { shelves, ranker, finder: OnceLock::new() });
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
        Arc::new(Shared { tools, set })
    }
}

impl ToolSearch for Indexes {
    fn index(&self, tools: Vec<PlannedTool>) -> Arc<dyn ToolIndex> {
        self.of(tools.iter().filter(|tool| is_searchable(tool)).collect())
    }
}

impl Known {
    fn shelf(&mut self, block: &Arc<ToolBlock>) -> Arc<Shelf> {
        let label = block.derived(|tools| Label {
            hash: hash_of(tools.iter().map(|tool| (tool.name(), tool.spec().description()))),
            shelf: Mutex::default(),
        });
        let mut last = label.shelf.lock().unwrap_or_else(PoisonError::into_inner);
        let is_equal = |shelf: &Shelf| std::ptr::eq(shelf, last.as_ptr()) || shelf.holds(block);
        let new = || Arc::new(Shelf { block: Arc::clone(block), part: OnceLock::new() });
        let shelf = self.shelves.get_or_add(label.hash, is_equal, new);
        *last = Arc::downgrade(&shelf);
        shelf
    }
}

impl Shelf {
    fn holds(&self, block: &ToolBlock) -> bool {
        let (ours, theirs) = (self.block.tools(), block.tools());
        let is_alike = |(ours, theirs): (&PlannedTool, &PlannedTool)| {
            (std::ptr::eq(ours.spec(), theirs.spec()) || ours.spec() == theirs.spec())
                && ours.search_info() == theirs.search_info()
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_alike)
    }

    fn part(&self) -> Part {
        self.part
            .get_or_init(|| Part::new(self.block.tools().iter().filter_map(Document::of).collect()))
            .clone()
    }
}

impl Shelves {
    fn finder(&self) -> &Finder {
        let parts = || self.shelves.iter().map(|shelf| shelf.part()).collect();
        self.finder.get_or_init(|| Finder::of_parts(&*self.ranker, parts()))
    }
}

#[derive(Clone)]
struct Shared {
    tools: ToolSet,
    set: Arc<Shelves>,
}

impl Shared {
    fn find(&self, query: &str, limit: Option<usize>) -> Vec<ToolSpec> {
        let places = self.set.finder().places(query, limit.map(|limit| limit.min(MAX_RESULTS)));
        let (mut found, mut bytes) = (Vec::new(), 0);
        let tools = places.into_iter().take(MAX_RESULTS).filter_map(|place| self.tools.iter().nth(place));
        for spec in tools.map(PlannedTool::spec) {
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
        let (index, query) = (self.clone(), query.to_owned());
        tokio::task::spawn_blocking(move || index.find(&query, limit))
            .await
            .map_err(|_| FunctionCallError::failed("the search's ranker stopped before it gave a result"))
    }
}
