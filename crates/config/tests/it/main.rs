//! A program that loads a person's configuration, and adds to it.
#![allow(clippy::panic, clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod host;
mod serve;
