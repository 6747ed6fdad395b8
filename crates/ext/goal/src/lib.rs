//! A goal for each thread, kept in SQLite, with the tokens and time that it has cost.
//!
//! The model gets `get_goal`, `create_goal` and `update_goal`. The host keeps a clone of [`Goals`] to read them.
//!
//! ```
//! use toolyard_agent::Agent;
//! use toolyard_extension_api::ModelClient;
//! use toolyard_goal::Goals;
//!
//! async fn work(model: impl ModelClient) -> Result<(), Box<dyn std::error::Error>> {
//!     let goals = Goals::open("goals.sqlite")?;
//!     let thread = Agent::builder(model).extension(goals.clone()).build()?.thread();
//!     thread.run("Make it your goal to get the tests to pass.").await?;
//!     if let Some(goal) = goals.get(thread.id()).await? {
//!         println!("{}: {} tokens", goal.objective, goal.tokens_used);
//!     }
//!     Ok(())
//! }
//! ```

mod database;
mod error;
mod extension;
mod goal;
mod meter;
mod store;
mod tools;

pub use error::GoalError;
pub use extension::{GOALS, Goals, WithoutGoals};
pub use goal::{Goal, GoalStatus};
