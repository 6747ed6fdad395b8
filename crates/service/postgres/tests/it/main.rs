//! The store against a real server. Each test has its own.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod faults;
mod relay;
mod setup;
mod support;
mod threads;
