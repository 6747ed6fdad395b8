//! Code mode, tested by what the model receives.
#![allow(clippy::unwrap_used)]

mod bad_scripts;
mod cells;
mod concurrency;
mod declarations;
mod globals;
mod hooks;
mod modes;
#[cfg(target_os = "linux")]
mod real_tools;
mod search;
mod support;
mod traces;
