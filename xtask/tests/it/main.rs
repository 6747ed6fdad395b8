//! Tests of the development tasks, through their binary.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

#[cfg(target_os = "linux")]
mod bench;
mod mutate;
mod new_extension;
#[cfg(target_os = "linux")]
mod soak;
mod tidy;
mod upgrade;
