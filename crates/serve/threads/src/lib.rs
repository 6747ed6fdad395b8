//! A Toolyard agent's threads and their items, as a client of any protocol sees them.
//!
//! A protocol asks a [`ThreadHost`] for the thread that its client wishes, opens it as a [`Session`], and translates each
//! [`Update`]. An [`Agent`](toolyard_agent::Agent) is the simplest host.

mod agent;
mod approval;
mod asking;
mod change;
mod form;
mod host;
mod item;
mod listing;
mod past;
mod session;
mod sessions;
mod view;

pub use approval::{Diffs, describe_approval};
pub use change::Change;
pub use form::Filled;
pub use host::{Granted, Place, Refusal, ServerSettings, ThreadHost, Wish};
pub use item::{Call, CallKind, CallStatus, Item, Stream};
pub use listing::{BadCursor, Order, page};
pub use past::items_of;
pub use session::{Session, TurnRefused, interrupt_turn};
pub use sessions::{Sessions, TooMany};
pub use view::{At, Screen, Update};
