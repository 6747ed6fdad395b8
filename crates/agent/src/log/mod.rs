//! The thread log: what is written, when, and how a thread comes back from it.

mod files;
mod journal;
mod record;
mod replay;
mod shared;
mod state;
mod store;

pub use files::FileStore;
pub(crate) use journal::Journal;
pub(crate) use record::{Lineage, Record, Tokens};
pub use replay::parse_thread_log;
pub(crate) use replay::{Past, replay};
pub(crate) use state::State;
pub use store::{LogError, ThreadLog, ThreadStore};
