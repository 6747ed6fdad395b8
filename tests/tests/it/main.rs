//! The facade, a real client and the default extensions, against a loopback server.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod closed_loop;
mod defaults;
mod recovery;
mod support;
