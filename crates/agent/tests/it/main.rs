//! Tests of the turn loop, by what the model receives next.
#![allow(clippy::unwrap_used, clippy::panic, reason = "fixtures fail their test by panicking")]

mod budget;
mod cancel;
mod children;
mod compaction;
mod control;
mod faults;
mod images;
mod log;
mod queue;
mod refusals;
mod secrets;
mod steps;
mod support;
