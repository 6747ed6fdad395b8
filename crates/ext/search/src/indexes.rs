//! One lazily built index for each set of tools, shared by steps and threads. Sets that differ share their equal parts.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use toolyard_base::lock;
use toolyard_extension_api::{PlannedTool, ToolBlock, ToolSet};

use crate::pool::Pool;
use crate::{Document, Finder, Part, Ranker};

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
    blocks: Pool<IndexedBlock>,
    sets: Pool<IndexedBlocks>,
    recent: VecDeque<Arc<IndexedBlocks>>,
}

/// Stands for every block whose tools look the same to a search, whatever their guards and limits.
struct IndexedBlock {
    block: Arc<ToolBlock>,
    part: OnceLock<Part>,
}

pub(crate) struct IndexedBlocks {
    blocks: Vec<Arc<IndexedBlock>>,
    ranker: Arc<dyn Ranker>,
    finder: OnceLock<Finder>,
}

/// What a block keeps, so that it is compared with the indexed one only once.
struct Label {
    hash: u64,
    indexed: Mutex<Weak<IndexedBlock>>,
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
    pub(crate) fn of(&self, tools: &ToolSet) -> Arc<IndexedBlocks> {
        // Looking and adding under one lock gives plans that race the same set, and so one build.
        let mut known = lock(&self.known);
        let blocks: Vec<_> = tools.blocks().iter().map(|block| known.indexed(block)).collect();
        let pointers = || blocks.iter().map(Arc::as_ptr);
        let is_equal = |set: &IndexedBlocks| set.blocks.iter().map(Arc::as_ptr).eq(pointers());
        let set = known.sets.get_or_add(hash_of(pointers()), is_equal, || {
            let (blocks, ranker) = (blocks.clone(), Arc::clone(&self.ranker));
            let set = Arc::new(IndexedBlocks { blocks, ranker, finder: OnceLock::new() });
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
        set
    }
}

impl Known {
    fn indexed(&mut self, block: &Arc<ToolBlock>) -> Arc<IndexedBlock> {
        let label = block.derived(|tools| Label {
            hash: hash_of(tools.iter().map(|tool| (tool.name(), tool.spec().description()))),
            indexed: Mutex::default(),
        });
        let mut last = lock(&label.indexed);
        let is_equal = |indexed: &IndexedBlock| std::ptr::eq(indexed, last.as_ptr()) || indexed.holds(block);
        let new = || Arc::new(IndexedBlock { block: Arc::clone(block), part: OnceLock::new() });
        let indexed = self.blocks.get_or_add(label.hash, is_equal, new);
        *last = Arc::downgrade(&indexed);
        indexed
    }
}

impl IndexedBlock {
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

impl IndexedBlocks {
    pub(crate) fn finder(&self) -> &Finder {
        let parts = || self.blocks.iter().map(|indexed| indexed.part()).collect();
        self.finder.get_or_init(|| Finder::of_parts(&*self.ranker, parts()))
    }
}
