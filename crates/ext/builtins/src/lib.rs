//! Toolyard's utility tools. They use the public extension API alone, so each is also a pattern to copy.
//!
//! | Tool | Gate |
//! |---|---|
//! | `update_plan` | [`UPDATE_PLAN`], on by default |
//! | `new_context`, `get_context_remaining` | [`TOKEN_BUDGET`] |
//! | `clock.curr_time` | [`CURRENT_TIME_REMINDER`] |
//! | `clock.sleep` | the same, and [`Builtins::with_sleep`] |
//! | `read_output` | the separate extension [`KeptOutputs`] |
//!
//! An agent that has the clock and nothing else:
//!
//! ```
//! use toolyard_agent::{Agent, BuildError};
//! use toolyard_builtins::{Builtins, CURRENT_TIME_REMINDER, UPDATE_PLAN};
//! use toolyard_extension_api::ModelClient;
//!
//! fn timekeeper(model: impl ModelClient) -> Result<Agent, BuildError> {
//!     let agent = Agent::builder(model).extension(Builtins::new());
//!     agent.feature(CURRENT_TIME_REMINDER, true).feature(UPDATE_PLAN, false).build()
//! }
//! ```

mod builtins;
mod clock;
mod context;
mod kept;
mod plan;
mod read_output;

pub use builtins::Builtins;
pub use clock::CURRENT_TIME_REMINDER;
pub use context::TOKEN_BUDGET;
pub use kept::KeptOutputs;
pub use plan::UPDATE_PLAN;
