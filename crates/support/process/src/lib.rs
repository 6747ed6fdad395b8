//! The one way in which Toolyard owns a child process: a command, a hook or an MCP server.
//!
//! On Linux each child runs under a keeper, a small process that adopts all that the child starts, and kills it when
//! the [`Child`] is dropped or the host dies, even by SIGKILL. Nothing is forked, so a start costs the same in a host of
//! any size. Other Unix systems have only the child's process group, and nothing ends that if the host is killed.
//! On Windows each child has a job object, which ends with the host.
//!
//! ```
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! let null = || std::fs::File::open("/dev/null").map(Into::into);
//! let child = toolyard_process::Program::new("sh").args(["-c", "exit 3"]).spawn([null()?, null()?, null()?])?;
//! assert_eq!(child.exited().await?.code(), Some(3));
//! # std::io::Result::Ok(()) })?;
//! # std::io::Result::Ok(())
//! ```

mod address_space;
mod child;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(unix)]
mod open_files;
pub mod pipe;
#[cfg(all(unix, not(target_os = "linux")))]
mod portable;
mod program;
mod spawn;
mod variables;
#[cfg(windows)]
mod windows;

pub use address_space::limit_allocator_arenas;
pub use child::{Child, ending_signal};
#[cfg(target_os = "linux")]
pub use linux::{Enclosure, aside};
#[cfg(unix)]
pub use open_files::raise_open_file_limit;
pub use program::Program;
#[cfg(unix)]
pub use rustix::process::{Resource, Signal};
pub use variables::{collector_keys, same_variable};
#[cfg(windows)]
pub use windows::{Resource, Signal, git_bash, is_posix_shell};
