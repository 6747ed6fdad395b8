//! Tests of planning and dispatch, by what the model receives.
#![allow(clippy::unwrap_used, clippy::panic, reason = "fixtures fail their test by panicking")]

mod dispatch;
mod planning;
