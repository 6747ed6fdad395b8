//! Toolyard tools that list, read, search and add notes in a folder.
//!
//! ```
//! use toolyard_memories::{MEMORIES, Memories};
//! use toolyard_testkit::{Feature, Probe};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let agent = Probe::agent()
//!     .extension(Memories::new("memories"))
//!     .feature(MEMORIES, true)
//!     // A thread that has read a web page or an MCP result can then add no notes.
//!     .feature(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, true);
//! assert!(Probe::new(agent).plan().await.registered().contains(&"memories.list".into()));
//! # }
//! ```

mod add;
mod browse;
mod extension;
mod folder;
mod matcher;
mod page;
mod search;

pub use extension::{MEMORIES, Memories};
