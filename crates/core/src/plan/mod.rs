//! Planning: from extensions and a step to the tools of that step.

mod cache;
mod cap;
mod collect;
mod inventory;
mod planned;
mod planner;
mod stages;

pub(crate) use collect::Runtimes;
pub use inventory::Inventories;
pub use planned::PlannedTools;
pub(crate) use planner::Installed;
pub use planner::{Planner, PlannerBuilder};
