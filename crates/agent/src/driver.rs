//! Drives a turn: asks the thread's state what has to happen, does it, and commits what came of it.
//!
//! `steps` is the loop. `lifecycle` opens and ends a turn around it, and the rest does one kind of step each.

mod calls;
mod compaction;
mod hooks;
mod lifecycle;
mod mend;
mod request;
mod review;
mod run;
mod steps;
mod updates;

pub(crate) use compaction::compact;
pub(crate) use lifecycle::{Work, drive};
