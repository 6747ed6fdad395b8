//! Toolyard tools that list, read, search and add notes in a folder.
//!
//! ```
//! use toolyard_agent::{Agent, AgentBuilder};
//! use toolyard_extension_api::{Feature, ModelClient};
//! use toolyard_memories::{MEMORIES, Memories};
//!
//! fn agent(model: impl ModelClient) -> AgentBuilder {
//!     Agent::builder(model)
//!         .extension(Memories::new("memories"))
//!         .feature(MEMORIES, true)
//!         // A thread that has read a web page or an MCP result can then add no notes.
//!         .feature(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, true)
//! }
//! ```

mod add;
mod browse;
mod extension;
mod folder;
mod matcher;
mod page;
mod search;

pub use extension::{MEMORIES, Memories};
