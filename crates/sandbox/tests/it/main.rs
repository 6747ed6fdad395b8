//! The local environment, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod running;
mod approvals;
mod files;
