//! A goal for each thread, kept in the thread's log, with the tokens and time that it has cost.
//!
//! The model gets `get_goal`, `create_goal` and `update_goal`. The host keeps a clone of [`Goals`] to read them.
//!
//! ```
//! use toolyard_goal::Goals;
//! use toolyard_testkit::{Agent, Reply, ScriptedModel, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let goals = Goals::new();
//! let model = ScriptedModel::new([Reply::call("create_goal", json!({"objective": "Ship it"})), Reply::text("Set.")]);
//! let thread = Agent::builder(model).extension(goals.clone()).build()?.thread();
//! thread.run("Make it your goal to ship it.").await?;
//!
//! assert_eq!(goals.get(thread.id()).await?.ok_or("no goal")?.objective, "Ship it");
//! # Ok(()) }
//! ```

mod account;
mod accounts;
mod database;
mod error;
mod extension;
mod goal;
mod meter;
mod private;
mod saved;
mod tools;

pub use error::GoalError;
pub use extension::Goals;
pub use goal::{Goal, GoalStatus};
pub use meter::GOALS;
