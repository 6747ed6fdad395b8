//! Tests of the web tools, on loopback servers only.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod backends;
mod guard;
mod hosted;
mod pages;
mod questions;
mod run;
mod site;
