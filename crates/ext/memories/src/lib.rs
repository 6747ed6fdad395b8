//! Toolyard tools that list, read, search and add notes in a folder.
//!
//! A thread that has read a web page or an MCP result can add no notes.
//!
//! ```
//! use toolyard_memories::{MEMORIES, Memories};
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let agent = Probe::agent().extension(Memories::new("memories")).feature(MEMORIES, true);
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
