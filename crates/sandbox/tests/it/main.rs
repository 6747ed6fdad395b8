//! The local environment, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod approvals;
#[cfg(target_os = "linux")]
mod attributes;
#[cfg(target_os = "linux")]
mod confinement;
mod env_files;
mod files;
#[cfg(target_os = "linux")]
mod git;
#[cfg(target_os = "linux")]
mod home;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod look_alikes;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(target_os = "linux")]
mod recovery;
#[cfg(target_os = "linux")]
mod running;
mod several;
