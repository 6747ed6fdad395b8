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
//!
//! # Statuses and charges
//!
//! | Status | Meaning | Charged | A new goal may follow |
//! |---|---|---|---|
//! | `active` | Under way | yes | no |
//! | `budgetLimited` | Under way, with its budget spent | yes | no |
//! | `blocked` | Stopped short | no | yes |
//! | `complete` | Achieved | no | yes |
//!
//! Each step, its calls included, is charged to the goal that was under way when the step began: its uncached input
//! tokens, its output tokens and its time. So the step that creates a goal is free, and the one that ends it is
//! not. The charge is settled when the step ends, so a goal tool reports the steps before its own. Time between
//! turns is free, and a sub-agent's tokens are not charged to its parent.
//!
//! A budget stops nothing. When it is reached, the status changes and the host gets one warning, on which it may
//! cancel the turn.
//!
//! # Where a goal is kept
//!
//! A goal is in its thread's log, so it follows the thread to any store and machine. A fork has the goal as it
//! stood after the last turn that it copies, and deleting a thread deletes it from there. Without a log or a file,
//! a goal lasts as long as its thread.
//!
//! A thread without a goal writes nothing. Starting or ending a goal is one write. Charges go along with the
//! thread's own writes, so a crash loses at most those of the running step. Only a turn that stops with a second or
//! more unsaved, as after a cancel, makes one more. If a write fails, the host gets a warning, and the goal holds.
//!
//! | `SavedState` key | Value |
//! |---|---|
//! | `goal.current` | `{version: 1, serial, objective, stage, token_budget, created_at, usage: {tokens, millis, updated_at}}`. `stage` is `active`, `blocked` or `complete`, and moments are seconds since the Unix epoch |
//! | `goal.usage` | `{serial, usage}`, which replaces the usage of the goal with that serial |
//!
//! A goal that is damaged or has a later version is left as it is. The goal tools and `get` then fail with
//! `GoalError::Log`.
//!
//! # A goal database
//!
//! `Goals::open(path)` also keeps a copy of each goal in a SQLite file, as the command does in `goals.sqlite`. So
//! `get` needs no thread store, and a thread with no goal in its log takes its newest one from there. The goals of
//! tenants and of ephemeral threads stay out of it, and `forget` deletes a thread's rows. The file is made with the first goal, for its owner
//! alone. It is written when a goal starts or ends and when a turn stops, and a write waits up to 5 seconds for
//! another process's.
//!
//! It has `application_id` `0x5459474C` and `user_version` 1. Its table `goals` has a row for every goal, and a
//! thread's row with the highest `id` is its present one. The other columns are `thread_id`, `objective`, `status`
//! (`active`, `blocked` or `complete`), `token_budget`, `tokens_used`, `time_used_ms`, and `created_at` and
//! `updated_at` in seconds since the Unix epoch.
//!
//! A file from a newer release, another program's database and a damaged file each give their own `GoalError`.
//! `Goals::open` checks the header and the schema; damage further in is reported by the query that meets it.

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
