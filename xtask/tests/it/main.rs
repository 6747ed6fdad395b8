//! Tests of the development tasks, through their binary.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod new_extension;
mod release;
mod tidy;
