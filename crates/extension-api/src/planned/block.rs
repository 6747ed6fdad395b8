use std::fmt;
use std::sync::{Arc, OnceLock};

use toolyard_protocol::ToolName;
use toolyard_tools::ExtensionData;

use super::PlannedTool;
use super::facts::RuntimeSlot;

/// How many of a source's tools go into one block. A plan that differs in one of them pays for this many.
const SPAN: usize = 1024;

/// Neighbouring tools of a [`ToolSet`](super::ToolSet). All sets that have just these tools there share one block.
pub struct ToolBlock {
    tools: Box<[PlannedTool]>,
    /// The hash of each name with its place, sorted.
    names: OnceLock<Vec<(u64, usize)>>,
    derived: ExtensionData,
}

impl ToolBlock {
    /// Which block a tool belongs in. It goes by the place at its source, so a tool that comes or goes moves no other.
    pub(super) fn key(tool: &PlannedTool) -> Option<(usize, usize)> {
        match tool.runtime() {
            RuntimeSlot::Contributed { source, index } => Some((*source, index / SPAN)),
            RuntimeSlot::Surface(_) | RuntimeSlot::Hosted => None,
        }
    }

    /// The block of these tools, which is new only if nobody holds one. `None` if there are no tools.
    pub(super) fn of(tools: &[&PlannedTool]) -> Option<Arc<Self>> {
        let known = &mut tools.first()?.version.made().blocks;
        known.retain(|block| block.strong_count() > 0);
        let is_same = |block: &Arc<Self>| {
            block.tools.len() == tools.len() && block.tools.iter().zip(tools).all(|(a, b)| a.is_same(b))
        };
        let found = known.iter().filter_map(|block| block.upgrade()?.downcast::<Self>().ok()).find(is_same);
        Some(found.unwrap_or_else(|| {
            let tools = tools.iter().copied().cloned().collect();
            let block = Arc::new(Self { tools, names: OnceLock::new(), derived: ExtensionData::default() });
            known.push(Arc::<Self>::downgrade(&block));
            block
        }))
    }

    /// Its tools, of which there is at least one.
    pub fn tools(&self) -> &[PlannedTool] {
        &self.tools
    }

    /// A value that depends on these tools alone, computed once for each type. It must not hold the block.
    pub fn derived<T: Send + Sync + 'static>(&self, derive: impl FnOnce(&[PlannedTool]) -> T) -> Arc<T> {
        self.derived.get_or_init(|| derive(&self.tools))
    }

    pub(super) fn get(&self, name: &ToolName, hash: u64) -> Option<&PlannedTool> {
        let names = self.names.get_or_init(|| {
            let mut names: Vec<_> = self.tools.iter().map(PlannedTool::name_hash).zip(0..).collect();
            names.sort_unstable();
            names
        });
        let from = names.partition_point(|(other, _)| *other < hash);
        let candidates = names[from..].iter().take_while(|(other, _)| *other == hash);
        candidates.map(|(_, place)| &self.tools[*place]).find(|tool| tool.name() == name)
    }
}

impl fmt::Debug for ToolBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tools.fmt(f)
    }
}
