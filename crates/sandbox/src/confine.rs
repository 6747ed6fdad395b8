//! Confinement of a command: namespaces for what it sees, and Landlock and seccomp as a second wall.
//!
//! All of it is planned in the host. The child only enters it, with system calls alone.

#[cfg(target_os = "linux")]
mod isolation;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
mod outlets;
#[cfg(target_os = "linux")]
mod restrictions;
#[cfg(target_os = "linux")]
mod syscalls;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub(crate) use self::{
    isolation::Isolation,
    linux::{isolate, spawn},
    restrictions::probe,
};
#[cfg(windows)]
pub(crate) use unsupported::Terminals;
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::{Isolation, isolate, probe, spawn};

pub(crate) use self::outlets::Outlets;
