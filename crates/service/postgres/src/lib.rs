//! Toolyard's threads in PostgreSQL, for a host on several machines.
//!
//! ```no_run
//! use toolyard_agent::Agent;
//! use toolyard_postgres::PostgresStore;
//!
//! # async fn build(model: toolyard_testkit::ScriptedModel) -> Result<(), Box<dyn std::error::Error>> {
//! let store = PostgresStore::connect(std::env::var("DATABASE_URL")?).await?;
//! let agent = Agent::builder(model).thread_store(store).build()?;
//! # Ok(()) }
//! ```
//!
//! A thread has one writer. If that dies, freezes or is cut off, another takes the thread over within seconds, and from
//! then on the first can neither append nor start a call.

mod address;
mod database;
mod log;
mod migrations;
mod options;
mod owner;
mod store;
mod tls;

pub use options::PostgresOptions;
pub use store::PostgresStore;
