//! Code mode: the model writes one script instead of many calls.
//!
//! [`CodeMode`] adds `exec`, which runs JavaScript that calls the step's other tools, and `wait`, which resumes or
//! ends a script that is still running. A script's calls pass hooks, approvals and the sandbox like any other, and
//! only what the script prints reaches the model. Scripts run on threads of the host, or with one setting in worker
//! processes that can be killed: see `Workers`.
//!
//! | The step's [`tool_mode`](toolyard_extension_api::StepSettings::tool_mode) | The model is offered |
//! |---|---|
//! | `Direct` | its tools, and neither `exec` nor `wait` |
//! | `CodeMode` | `exec`, `wait` and its tools, each described with its signature in a script |
//! | `CodeModeOnly` | `exec`, which declares the tools, `wait`, and whatever a script cannot call |
//!
//! ```
//! use toolyard_code_mode::CodeMode;
//! use toolyard_testkit::{Feature, NoArguments, Probe, json, tool_fn};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//! let probe = Probe::new(Probe::agent().extension(CodeMode::new()).tool(ping).feature(Feature::CODE_MODE, true));
//!
//! let report = probe.call("exec", json!("text((await tools.ping({})).toUpperCase())")).await;
//! assert!(report.text().contains("PONG"));
//! # }
//! ```

mod bridge;
mod cells;
mod clock;
mod declare;
mod describe;
mod engine;
mod exec;
mod extension;
mod integers;
mod limits;
mod lock;
mod message;
mod numbers;
mod pragma;
mod report;
mod runner;
mod store;
mod toolbox;
mod wait;

pub use extension::CodeMode;
#[cfg(unix)]
pub use runner::Workers;
#[doc(hidden)]
pub use toolbox::declarations;
