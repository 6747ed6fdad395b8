//! Tool search, tested by what it finds and what the model receives.
#![allow(clippy::unwrap_used)]

mod indexing;
mod ranking;
mod support;
mod tool;
