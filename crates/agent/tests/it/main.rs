//! Tests of the turn loop, by what the model receives next.
#![allow(clippy::unwrap_used, clippy::panic, reason = "fixtures fail their test by panicking")]

mod authors;
mod budget;
mod cancel;
mod children;
mod compaction;
mod control;
mod faults;
mod images;
mod log;
mod pausing;
mod plan_mode;
mod queue;
mod refusals;
mod replies;
mod secrets;
mod spending;
mod steps;
mod support;
mod threads;
mod waiting;
