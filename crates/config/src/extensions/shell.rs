//! # Keys
//!
//! - `background_terminal_max_timeout` (integer; 300000): Milliseconds that a `write_stdin` which types nothing may
//!   wait.
//! - `features.shell_tool` (boolean; true): The shell tools.
//! - `features.unified_exec` (boolean; true): `exec_command` and `write_stdin`, in place of `shell_command`.
//! - `features.exec_permission_approvals` (boolean; false): Whether a command may ask for particular paths or the
//!   network.
//! - `limits.max_processes` (integer; 64): Commands running in a thread.

use std::num::NonZeroUsize;

use toolyard::Feature;
use toolyard::shell::{EXEC_PERMISSION_APPROVALS, SHELL_TOOL, Shell, UNIFIED_EXEC};

use super::context::{Context, Parts};
use crate::error::ConfigError;

pub(super) const FEATURES: &[Feature] = &[SHELL_TOOL, UNIFIED_EXEC, EXEC_PERMISSION_APPROVALS];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let mut shell = Shell::new();
    if let Some(count) = context.keys.take::<NonZeroUsize>("limits.max_processes")? {
        shell = shell.max_processes(count.get());
    }
    if let Some(ms) = context.keys.take("background_terminal_max_timeout")? {
        shell = shell.max_wait(std::time::Duration::from_millis(ms));
    }
    parts.defaults = parts.defaults.shell(shell);
    Ok(parts)
}
