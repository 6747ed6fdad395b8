//! The shell tools of Toolyard: `exec_command`, `write_stdin` and `shell_command`.
//!
//! They run commands through an [`Environment`](toolyard_extension_api::Environment), which does the approving and
//! confining. Without one, they are not offered.
//!
//! ```
//! use toolyard_shell::Shell;
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let plan = Probe::of(Shell::new().max_processes(8)).plan().await;
//! assert_eq!(plan.why("exec_command"), "the thread has no environment");
//! # }
//! ```

mod arguments;
mod background;
mod bare_patch;
mod buffer;
mod guidance;
mod heredoc;
mod redraw;
mod report;
mod run;
mod session;
mod sessions;
mod shell;
mod spec;
mod tool;

pub use shell::{EXEC_PERMISSION_APPROVALS, SHELL_TOOL, Shell, UNIFIED_EXEC};
