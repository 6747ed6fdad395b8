//! Command hooks on Toolyard's tool calls and threads.
//!
//! A hook is a shell command. It reads a call as JSON on stdin, and can block it, rewrite it or withhold its result.
//! Others answer approvals, vet the user's input, add context, or keep a turn from ending.
//! A guard that crashes, runs out of time or answers nonsense blocks the call, unless it is marked `advisory`.
//!
//! ```
//! use toolyard_extension_api::json;
//! use toolyard_hooks::CommandHooks;
//!
//! let guard = json!({"type": "command", "command": "/opt/guards/no-push", "timeout": 5});
//! let hooks = CommandHooks::new()
//!     .events(&json!({"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}), "the host's settings")?
//!     .withhold_variables(["OPENAI_API_KEY"]);
//! assert!(hooks.warnings().is_empty());
//! # Ok::<(), toolyard_hooks::HooksError>(())
//! ```

mod answer;
mod config;
mod extension;
mod files;
mod hook;
mod input;
mod inspect;
mod matcher;
mod moment;
mod near_miss;
mod point;
mod process;
mod program;
mod run;
mod view;

pub use config::HooksError;
pub use extension::{CommandHooks, HOOKS};
pub use inspect::HookStatus;
