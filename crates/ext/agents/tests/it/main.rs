//! Tests of the agent tools, with real child threads and a scripted model.
#![allow(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests may panic too")]

mod jobs;
mod recorder;
mod support;
mod traces;
mod tree;
mod v1;
mod v2;
mod waiting;
