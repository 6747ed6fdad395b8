//! Planning: from extensions and a step to the tools of that step.

mod cache;
mod cap;
mod collect;
mod hints;
mod instructions;
mod inventory;
mod planned;
mod runs;
mod stages;

pub(crate) use cache::PlanCache;
pub(crate) use collect::Runtimes;
pub use inventory::Inventories;
pub use planned::PlannedTools;
