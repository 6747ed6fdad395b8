//! Toolyard's turn loop: it plans each step, streams the model's response, runs the calls and keeps the history.
//!
//! ```
//! use toolyard_agent::Agent;
//! use toolyard_extension_api::{NoArguments, json, tool_fn};
//! use toolyard_testkit::{Reply, ScriptedModel};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let model = ScriptedModel::new([Reply::call("ping", json!({})), Reply::text("It answered.")]);
//! let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//!
//! let agent = Agent::builder(model).tool(ping).build()?;
//! let answer = agent.thread().run("Is it up?").await?;
//! assert_eq!(answer.text, "It answered.");
//! # Ok(()) }
//! ```

mod agent;
mod answer;
mod budget;
mod compact;
mod control;
mod inbox;
mod input_images;
mod log;
mod mend;
mod notes;
mod options;
mod response;
mod retry;
mod run;
mod spawn;
mod standing;
mod step;
mod thread;
mod turn;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use agent::{Agent, AgentBuilder, BuildError};
pub use compact::{Compaction, CompactionError, CompactionReason, Compactor};
pub use control::Control;
pub use log::{FileStore, LogError, ThreadLog, ThreadStore, parse_thread_log};
pub use options::ThreadOptions;
pub use thread::Thread;
pub use toolyard_core::{CallReport, FatalError, Limits, PlannedTools, ToolRouter};
pub use turn::{Answer, Turn, TurnError, TurnInput};

/// No lock here is held across an extension's code, so a poisoned one still guards sound data.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
