//! Tests of the tool contract, by what a model, a script, a hook and the log receive.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod agreement;
mod executor;
mod output;
mod schema;
mod secrets;
mod strict;
mod support;
mod truncation;
mod typed;
