//! Where a thread's records are kept, and their way there and back.

mod files;
mod filter;
mod journal;
mod lease;
mod load;
mod store;

pub use files::FileStore;
pub use filter::ThreadFilter;
pub(crate) use journal::{Journal, Reach};
pub(crate) use lease::wait_if_closing;
pub(crate) use load::{Loaded, damaged, load, read_state};
pub use store::{LogError, StoredLog, Tail, ThreadLog, ThreadStore};
