//! The features and limits of the shell tools.

use std::time::Duration;

use toolyard_extension_api::Feature;

/// Whether there are shell tools at all. On by default.
pub const SHELL_TOOL: Feature = Feature::on("shell_tool");
/// Whether `exec_command` and `write_stdin` take the place of `shell_command`. On by default.
pub const UNIFIED_EXEC: Feature = Feature::on("unified_exec");
/// Whether a command may ask for particular paths or the network, short of running unconfined. Off by default.
pub const EXEC_PERMISSION_APPROVALS: Feature = Feature::off("exec_permission_approvals");

/// The extension that lets a model run commands.
#[derive(Clone, Debug)]
#[must_use]
pub struct Shell {
    pub(crate) max_processes: usize,
    pub(crate) max_buffer_bytes: usize,
    pub(crate) default_timeout: Duration,
    pub(crate) max_wait: Duration,
}

impl Shell {
    /// The shell tools, with the default limits.
    pub fn new() -> Self {
        Self {
            max_processes: 64,
            max_buffer_bytes: 1 << 20,
            default_timeout: Duration::from_secs(10),
            max_wait: Duration::from_secs(300),
        }
    }

    /// Sets how many commands one thread may have running. The default is 64.
    pub fn max_processes(self, count: usize) -> Self {
        Self { max_processes: count, ..self }
    }

    /// Sets how much of a command's unread output is kept, half from each end. The default is 1 MiB.
    pub fn max_buffer_bytes(self, bytes: usize) -> Self {
        Self { max_buffer_bytes: bytes, ..self }
    }

    /// Sets how long a `shell_command` without `timeout_ms` may run. The default is 10 seconds.
    pub fn default_timeout(self, timeout: Duration) -> Self {
        Self { default_timeout: timeout, ..self }
    }

    /// Sets how long a `write_stdin` that types nothing may wait. The default is 5 minutes.
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: wait, ..self }
    }
}

impl Default for Shell {
    fn default() -> Self {
        Self::new()
    }
}
