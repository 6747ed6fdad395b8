//! Tests of the development tasks, through their binary.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

#[cfg(target_os = "linux")]
mod bench;
#[cfg(target_os = "linux")]
mod limits;
mod mutate;
mod new_extension;
mod release;
#[cfg(target_os = "linux")]
mod soak;
mod tidy;
