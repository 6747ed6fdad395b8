//! Dispatch: from a model's call to its one output.
//!
//! ```text
//! intake → claims ⇄ pre hooks → schema check → assess → policies → (question) → start → handler → post hooks → cut
//! ```

mod approval;
mod ask;
mod context;
mod direct;
mod dispatcher;
mod ending;
mod follow_up;
mod handler;
mod hooks;
mod ids;
mod intake;
mod judge;
mod launch;
mod lifecycle;
mod log;
mod names;
mod pipeline;
mod plan_mode;
mod previews;
mod proposals;
mod queue;
mod runtime;
mod timer;
mod turn_calls;

pub use direct::CallReport;
pub use dispatcher::Dispatcher;
pub use ids::reserve_call_ids;
pub use log::CallLog;
pub use runtime::{Drained, ToolCallRuntime};
pub use turn_calls::FatalError;
pub(crate) use turn_calls::TurnCalls;
