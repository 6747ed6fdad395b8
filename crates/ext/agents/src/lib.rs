//! Toolyard tools that hand work to other agents.
//!
//! A child is a thread of its own, with its parent's tools and permissions. Agents hear from each other in ordinary
//! user messages. Cancelling a turn stops every agent below its thread, and dropping the thread ends them.
//!
//! ```
//! use toolyard_agent::Agent;
//! use toolyard_agents::Agents;
//! use toolyard_extension_api::ModelClient;
//!
//! async fn review(model: impl ModelClient) -> Result<String, Box<dyn std::error::Error>> {
//!     let agent = Agent::builder(model).extension(Agents::new().max_threads(3)).build()?;
//!     Ok(agent.thread().run("Have a sub-agent review each of the three drafts.").await?.text)
//! }
//! ```

mod envelope;
mod extension;
mod gate;
mod jobs;
mod shared;
mod tree;
mod v1;
mod v2;

pub use extension::Agents;
pub use gate::{MULTI_AGENT, MULTI_AGENT_V2};
pub use jobs::{ENABLE_FANOUT, JobLimits};
