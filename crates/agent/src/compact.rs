//! Compaction: a conversation that no longer fits is replaced by a shorter one.

mod compactor;
pub(crate) mod keep;
mod summary;
mod transcript;

pub use compactor::{Compaction, CompactionError, CompactionReason, Compactor};
pub(crate) use summary::Summarizer;
