//! Confinement of a command. All of it is built in the host, and the child only enters it.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Confinement, probe};
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::{Confinement, probe};
