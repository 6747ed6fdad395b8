//! Turns on a real Temporal server, with their threads in a real PostgreSQL.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod limits;
mod support;
mod turns;
mod workers;
