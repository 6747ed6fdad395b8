//! Drives a turn: asks the thread's state what has to happen, does it, and commits what came of it.
//!
//! `steps` is the loop. `bounds` opens and ends a turn around it, and the rest does one kind of step each.

mod bounds;
mod calls;
mod compaction;
mod mend;
mod request;
mod review;
mod run;
mod standing;
mod steps;

pub(crate) use bounds::{Work, drive};
pub(crate) use compaction::compact;
