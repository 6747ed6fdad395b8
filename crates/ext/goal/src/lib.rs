//! A goal for each thread, kept in SQLite, with the tokens and time that it has cost.
//!
//! The model gets `get_goal`, `create_goal` and `update_goal`. The host keeps a clone of [`Goals`] to read them.
//!
//! ```
//! use toolyard_goal::Goals;
//! use toolyard_testkit::{Agent, Reply, ScriptedModel, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let goals = Goals::in_memory(); // or `Goals::open("goals.sqlite")?`
//! let model = ScriptedModel::new([Reply::call("create_goal", json!({"objective": "Ship it"})), Reply::text("Set.")]);
//! let thread = Agent::builder(model).extension(goals.clone()).build()?.thread();
//! thread.run("Make it your goal to ship it.").await?;
//!
//! assert_eq!(goals.get(thread.id()).await?.ok_or("no goal")?.objective, "Ship it");
//! # Ok(()) }
//! ```

mod database;
mod error;
mod extension;
mod goal;
mod meter;
mod private;
mod store;
mod tools;

pub use error::GoalError;
pub use extension::{GOALS, Goals};
pub use goal::{Goal, GoalStatus};
