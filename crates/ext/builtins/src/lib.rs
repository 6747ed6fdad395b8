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

mod builtins;
mod clock;
mod context;
mod environment;
mod kept;
mod permissions;
mod plan;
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
pub use plugins::{PluginCandidate, PluginInstaller, Plugins, TOOL_SUGGEST};
pub use user_input::DEFAULT_MODE_REQUEST_USER_INPUT;
