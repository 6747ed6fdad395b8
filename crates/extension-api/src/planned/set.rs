use std::fmt;
use std::sync::Arc;

use toolyard_protocol::ToolName;

use super::facts::hash_of;
use super::{PlannedTool, ToolBlock};

/// A fixed list of planned tools, kept in blocks that it shares with every other set that has the same tools.
///
/// A surface that keeps the catalog's tools in one, and what it computes from them in [`ToolBlock::derived`], costs a
/// thread only the blocks in which that thread differs from the others.
///
/// ```
/// use toolyard_extension_api::{Catalog, PlannedTool, ToolSet};
///
/// struct Tokens(usize);
///
/// fn cost(catalog: &Catalog) -> (usize, ToolSet) {
///     let tools: ToolSet = catalog.tools().filter(|tool| !tool.is_visible()).collect();
///     let count = |tools: &[PlannedTool]| Tokens(tools.iter().map(PlannedTool::estimated_tokens).sum());
///     (tools.blocks().iter().map(|block| block.derived(count).0).sum(), tools)
/// }
/// # assert_eq!(cost(&Catalog::default()).0, 0);
/// ```
#[derive(Clone, Default)]
pub struct ToolSet(Vec<Arc<ToolBlock>>);

impl ToolSet {
    /// The tools, in the order in which they were given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &PlannedTool> + Clone {
        let left = self.0.iter().map(|block| block.tools().len()).sum();
        Counted { items: self.0.iter().flat_map(|block| block.tools()), left }
    }

    /// Whether it has no tool.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first tool of this name.
    pub fn get(&self, name: &ToolName) -> Option<&PlannedTool> {
        let hash = hash_of(name);
        self.0.iter().find_map(|block| block.get(name, hash))
    }

    /// The blocks, in the order of their tools.
    pub fn blocks(&self) -> &[Arc<ToolBlock>] {
        &self.0
    }
}

impl<'a> FromIterator<&'a PlannedTool> for ToolSet {
    fn from_iter<I: IntoIterator<Item = &'a PlannedTool>>(tools: I) -> Self {
        let (mut blocks, mut run, mut key) = (Vec::new(), Vec::new(), None);
        for tool in tools {
            let next = ToolBlock::key(tool);
            if next != key {
                blocks.extend(ToolBlock::of(&run));
                run.clear();
                key = next;
            }
            run.push(tool);
        }
        blocks.extend(ToolBlock::of(&run));
        Self(blocks)
    }
}

impl fmt::Debug for ToolSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[derive(Clone)]
struct Counted<I> {
    items: I,
    left: usize,
}

impl<I: Iterator> Iterator for Counted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<I::Item> {
        self.left = self.left.saturating_sub(skipped).saturating_sub(1);
        self.items.nth(skipped)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<I: Iterator> ExactSizeIterator for Counted<I> {}
