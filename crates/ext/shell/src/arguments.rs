//! The arguments of the tools, with their defaults and clamps. The schemas in `spec` have already been enforced.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toolyard_extension_api::{Access, FunctionCallError, Permissions, ShellCommand};

/// The arguments of `exec_command` or `shell_command`.
#[derive(Deserialize)]
pub(crate) struct Launch {
    #[serde(alias = "command")]
    pub(crate) cmd: String,
    pub(crate) workdir: Option<String>,
    pub(crate) environment_id: Option<String>,
    pub(crate) max_output_tokens: Option<f64>,
    shell: Option<String>,
    login: Option<bool>,
    tty: Option<bool>,
    yield_time_ms: Option<f64>,
    timeout_ms: Option<f64>,
    sandbox_permissions: Option<Level>,
    additional_permissions: Option<Additional>,
    justification: Option<String>,
    prefix_rule: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    UseDefault,
    WithAdditionalPermissions,
    RequireEscalated,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Additional {
    network: Network,
    file_system: FileSystem,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Network {
    enabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileSystem {
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

impl Launch {
    pub(crate) fn yield_time(&self) -> Duration {
        millis(self.yield_time_ms.unwrap_or(10_000.0).clamp(250.0, 30_000.0))
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(millis)
    }

    pub(crate) fn command(&self, workdir: &Path) -> Result<ShellCommand, FunctionCallError> {
        let mut command = ShellCommand::new(&self.cmd, workdir);
        command.shell = self.shell.clone().filter(|shell| !shell.is_empty());
        command.login = self.login.unwrap_or(true);
        command.tty = self.tty.unwrap_or(false);
        command.access = self.access(workdir)?;
        command.justification = self.justification.clone().filter(|text| !text.is_empty());
        command.prefix_rule = self.prefix_rule.clone().filter(|words| !words.is_empty());
        Ok(command)
    }

    fn access(&self, workdir: &Path) -> Result<Access, FunctionCallError> {
        let mut permissions = Permissions::default();
        if let Some(Additional { network, file_system }) = &self.additional_permissions {
            let absolute = |paths: &[PathBuf]| paths.iter().map(|path| workdir.join(path)).collect();
            permissions.network = network.enabled;
            permissions.read = absolute(&file_system.read);
            permissions.write = absolute(&file_system.write);
        }
        match (self.sandbox_permissions.unwrap_or(Level::UseDefault), permissions.is_empty()) {
            (Level::UseDefault, true) => Ok(Access::Default),
            (Level::RequireEscalated, true) => Ok(Access::Escalated),
            (Level::WithAdditionalPermissions, false) => Ok(Access::Additional(permissions)),
            (Level::WithAdditionalPermissions, true) => Err(FunctionCallError::respond(
                "Tool call not run: `with_additional_permissions` needs the network or a path in \
                 `additional_permissions`.",
            )),
            (Level::UseDefault | Level::RequireEscalated, false) => Err(FunctionCallError::respond(
                "Tool call not run: with `additional_permissions`, set `sandbox_permissions` to \
                 `with_additional_permissions`.",
            )),
        }
    }
}

/// The arguments of `write_stdin`.
#[derive(Deserialize)]
pub(crate) struct Input {
    pub(crate) session_id: f64,
    pub(crate) max_output_tokens: Option<f64>,
    chars: Option<String>,
    yield_time_ms: Option<f64>,
}

impl Input {
    /// The id, unless no session could have it.
    pub(crate) fn id(&self) -> Option<u32> {
        Some(self.session_id as u32).filter(|&id| f64::from(id) == self.session_id)
    }

    pub(crate) fn chars(&self) -> &str {
        self.chars.as_deref().unwrap_or_default()
    }

    pub(crate) fn yield_time(&self, max_wait: Duration) -> Duration {
        let (least, most) =
            if self.chars().is_empty() { (5_000.0, max_wait) } else { (250.0, millis(30_000.0)) };
        millis(self.yield_time_ms.unwrap_or(least).max(least)).min(most)
    }
}

fn millis(count: f64) -> Duration {
    Duration::from_millis(count as u64)
}
