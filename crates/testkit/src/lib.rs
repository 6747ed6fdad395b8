//! Scripted models, probes and contract checks for testing Toolyard extensions and hosts.
//!
//! | To | Use |
//! |---|---|
//! | Check a tool's whole contract in one call | [`check_contract`] |
//! | Check an environment of your own | [`check_environment`] |
//! | See a plan, or call a tool with no model | [`Probe`] |
//! | Run turns, and see what the model receives | [`ScriptedModel`], [`Reply`], [`Request`] |
//! | Test a real client or a whole program | [`ScriptedServer`], [`Script`] |
//! | Stand in for any other HTTP service | [`loopback::Server`] |
//! | Control time and order | [`TestClock`], [`Barrier`], [`Pause`] |
//!
//! It re-exports the agent and the extension API, so a test needs only this crate and `tokio`.
//!
//! ```
//! use toolyard_testkit::{Agent, NoArguments, Reply, ScriptedModel, json, tool_fn};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//! let model = ScriptedModel::new([Reply::call("ping", json!({})), Reply::text("It answered.")]);
//!
//! Agent::builder(model.clone()).tool(ping).build()?.thread().run("Ping, please.").await?;
//!
//! assert_eq!(model.request(0).tool_names(), ["ping"]);
//! assert_eq!(model.request(1).output("call_1"), "pong");
//! # Ok(()) }
//! ```

mod awkward;
mod barrier;
mod clock;
mod contract;
mod environment;
pub mod loopback;
pub mod mcp;
mod model;
mod pairing;
mod player;
mod probe;
mod reply;
mod request;
mod script;
mod server;
#[cfg(unix)]
pub mod services;
mod store;

pub use awkward::awkward_json;
pub use barrier::Barrier;
pub use clock::TestClock;
pub use contract::{ContractError, Finding, FindingKind, check_contract};
pub use environment::{EnvironmentContractError, check_environment};
pub use model::ScriptedModel;
pub use probe::{Plan, Probe};
pub use reply::{Pause, Reply};
pub use request::Request;
pub use script::{Script, ScriptError};
pub use server::{Quirk, ScriptedServer};
pub use store::{StoreContractError, check_store};
pub use toolyard_agent::*;
pub use toolyard_extension_api::*;

/// Fails the test, at the line that asked.
#[track_caller]
#[expect(clippy::panic, reason = "this is how a test fails")]
fn fail(message: impl std::fmt::Display) -> ! {
    panic!("{message}")
}
