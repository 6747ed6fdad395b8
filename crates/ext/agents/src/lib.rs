//! Toolyard tools that hand work to other agents.
//!
//! A child is a thread of its own, with its parent's tools and permissions. Agents hear from each other in ordinary
//! user messages. Cancelling a turn stops every agent below its thread, and dropping the thread ends them.
//!
//! ```
//! use toolyard_agents::Agents;
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let plan = Probe::of(Agents::new().max_depth(2).max_threads(3)).plan().await;
//! assert!(plan.registered().contains(&"multi_agent_v1.spawn_agent".into()));
//! # }
//! ```

mod envelope;
mod extension;
mod gate;
mod jobs;
mod saved;
mod shared;
mod tree;
mod v1;
mod v2;

pub use extension::Agents;
pub use gate::{MULTI_AGENT, MULTI_AGENT_V2};
pub use jobs::ENABLE_FANOUT;
