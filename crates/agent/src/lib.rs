//! Toolyard's agent: it drives a thread's state machine, streams the model's responses, runs the calls and keeps the log.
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
mod children;
mod compact;
mod control;
mod driver;
mod error;
mod feed;
mod hooked;
mod input;
mod ledger;
mod lent;
mod live;
mod log;
mod opening;
mod options;
mod pace;
mod restricted;
mod retry;
mod saved;
mod setup;
mod sync;
mod tenant;
mod thread;
mod threads;
mod turn;

pub use agent::{Agent, AgentBuilder, BuildError};
pub use compact::{Compaction, CompactionError, CompactionReason, Compactor};
pub use control::Control;
pub use error::{ReplyError, TurnError};
pub use input::TurnInput;
pub use log::{FileStore, LogError, StoredLog, Tail, ThreadFilter, ThreadLog, ThreadStore};
pub use options::ThreadOptions;
pub use pace::Pace;
pub use thread::Thread;
pub use threads::Threads;
pub use toolyard_core::{CallReport, FatalError, Limits, PlannedTools, ToolRouter};
pub use toolyard_thread::{
    AnswerError, Budget, Overrun, Restrictions, ThreadStatus, ThreadSummary, Transcript, TranscriptItem,
    TranscriptTurn,
};
pub use turn::{Answer, Outcome, Turn};
