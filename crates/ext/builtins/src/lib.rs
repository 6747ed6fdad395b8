//! Toolyard's utility tools. They use the public extension API alone, so each is also a pattern to copy.
//!
//! | Tool | Gate |
//! |---|---|
//! | `update_plan` | [`UPDATE_PLAN`], on by default |
//! | `new_context`, `get_context_remaining` | [`TOKEN_BUDGET`] |
//! | `clock.curr_time` | [`CURRENT_TIME_REMINDER`] |
//! | `clock.sleep` | the same, and [`Builtins::sleep_tool`] |
//! | `view_image` | an environment, a model that takes images, and the default cargo feature `view-image` |
//! | `request_user_input` | a `dyn UserInput`, the root thread, and Plan mode or [`DEFAULT_MODE_REQUEST_USER_INPUT`] |
//! | `request_permissions` | [`REQUEST_PERMISSIONS_TOOL`], an environment and a `dyn Approver` |
//! | `wait_for_environment` | [`DEFERRED_EXECUTOR`], and an environment |
//! | `read_output` | the separate extension [`KeptOutputs`] |
//! | `request_plugin_install`, `list_available_plugins_to_install` | the separate extension [`Plugins`], [`TOOL_SUGGEST`], a `dyn Approver` and a candidate |
//!
//! An agent that has the clock and nothing else:
//!
//! ```
//! use toolyard_builtins::{Builtins, CURRENT_TIME_REMINDER, UPDATE_PLAN};
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let agent = Probe::agent().extension(Builtins::new());
//! let probe = Probe::new(agent.feature(CURRENT_TIME_REMINDER, true).feature(UPDATE_PLAN, false));
//! assert_eq!(probe.plan().await.visible(), ["clock.curr_time"]);
//! # }
//! ```
//!
//! # `view_image`
//!
//! `view_image` knows a file's format by its content, and refuses a file over 50 MiB (`max_image_bytes`). It also
//! limits the area, by which models charge. `detail: original` is only for a model with
//! `supports_image_detail_original`; for any other, an image that asks for it is sent as `high`.
//!
//! | `detail` | Longest side | Squares of 32×32 pixels | 4000×3000 becomes |
//! |---|---|---|---|
//! | `high` (default) | 2,000 | 2,500 | 1824×1368 |
//! | `original` | 6,000 | 10,000 | 3669×2752 |
//!
//! # Questions for the user
//!
//! An answer is a label or free text. A question may have several answers, or none. The wait does not count towards
//! the call's time-out, and the step's `TokenCount` event comes after it. `autoResolutionMs` limits the wait, and
//! is clamped to between 60 and 240 seconds. When it passes, the future of `ask` is dropped, and the model reads no
//! answers and a `note` to go on.
//!
//! # Permissions
//!
//! `request_permissions` sends the approver an `Action::Permissions`, whose paths are absolute and free of `..`.
//! Symbolic links in them are shown unresolved. A grant holds in the one environment, which reads it with
//! `Grants::for_call`.
//!
//! | Decision | Granted | `scope` |
//! |---|---|---|
//! | `Allow` | All that was asked, until the turn ends | `turn` |
//! | `AllowForThread` | All that was asked, until the thread ends | `thread` |
//! | `Deny(text)` | Nothing. The model reads any text as `note` | `turn` |
//!
//! It is refused for an environment whose approval policy is `never`, and is not offered if that holds for all.
//!
//! # Tokens left
//!
//! `get_context_remaining` reports the agent's own count, `Thread::tokens_left`. The limit is the model's
//! `auto_compact_token_limit`, by default nine tenths of its `context_window`.
//!
//! | `auto_compact_token_limit_scope` | Tokens left |
//! |---|---|
//! | `total` | limit − used |
//! | `body_after_prefix` | the smaller of limit − (used − prefix) and window − used |
//!
//! The prefix is the input of the window's first request. The answer is never below zero. With neither a limit nor
//! a window it is `unknown`, and `null` for a script. After `new_context`, the next request has none of the
//! conversation so far, and no summary of it. At zero, the agent compacts the conversation before the next step.

mod builtins;
mod clock;
mod context;
mod environment;
mod kept;
mod permissions;
mod plan;
mod plugin_installer;
mod plugin_tools;
mod plugins;
mod read_output;
mod tailored;
mod user_input;
#[cfg(feature = "view-image")]
mod view_image;

pub use builtins::Builtins;
pub use clock::CURRENT_TIME_REMINDER;
pub use context::TOKEN_BUDGET;
pub use environment::DEFERRED_EXECUTOR;
pub use kept::KeptOutputs;
pub use permissions::REQUEST_PERMISSIONS_TOOL;
pub use plan::UPDATE_PLAN;
pub use plugin_installer::{PluginCandidate, PluginInstaller};
pub use plugins::{Plugins, TOOL_SUGGEST};
pub use user_input::DEFAULT_MODE_REQUEST_USER_INPUT;
