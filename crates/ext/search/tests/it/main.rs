//! Tool search, tested by what it finds and what the model receives.
#![allow(clippy::unwrap_used)]

#[cfg(feature = "hybrid")]
mod hybrid;
mod indexing;
mod learning;
mod listing;
mod ranking;
mod support;
mod tool;
