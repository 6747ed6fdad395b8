//! Toolyard's planner, router and call runtime, for a host that keeps its own loop and HTTP client.
//!
//! Each step: plan, put the visible specs in the request, submit each item that comes back, and drain.
//!
//! ```
//! use toolyard_core::{Planner, ToolCallRuntime};
//! use toolyard_extension_api::*;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//! let planner = Planner::builder().tool(ping).build();
//! let settings = StepSettings::new(ModelInfo::new("my-model"), ProviderInfo::new("mine", ToolShapes::Native));
//! let turn = planner.thread().build().turn();
//! let mut history = History::from_iter([ResponseItem::user("Ping, please.")]);
//!
//! let router = planner.plan(&turn.step(settings, history.clone())).await;
//! assert_eq!(router.model_visible_specs().len(), 1);
//!
//! let mut calls = ToolCallRuntime::new(router, CancellationToken::new());
//! history.push(calls.submit(ResponseItem::function_call("c1", "ping", "{}")));
//! history.extend(calls.drain().await.entries);
//! assert_eq!(history.items().last(), Some(&ResponseItem::output(PayloadKind::Function, "c1", "pong")));
//! # }
//! ```

mod contain;
mod dispatch;
mod found;
mod hook;
mod images;
mod installed;
mod limits;
mod observers;
mod plan;
mod planner;
mod router;
mod thread_hooks;

pub use dispatch::{CallLog, CallReport, Dispatcher, Drained, FatalError, ToolCallRuntime, reserve_call_ids};
pub use found::forget_found_tool;
pub use images::fit_images;
pub use limits::Limits;
pub use plan::{Inventories, PlannedTools};
pub use planner::{Planner, PlannerBuilder};
pub use router::ToolRouter;
pub use thread_hooks::ThreadHooks;
pub use toolyard_thread::pair_calls;
