//! Tests of the state machine, with no runtime.
#![allow(clippy::unwrap_used, clippy::panic, reason = "fixtures fail their test by panicking")]

mod claims;
mod exact;
mod fixtures;
mod fork;
mod properties;
mod sim;
mod support;
mod transcript;
