//! `[sandbox]`, the limits on commands, and Toolyard's own files.
//!
//! # Keys
//!
//! - `sandbox.allowed_domains` (list): Hosts that commands may reach.
//! - `sandbox.hidden_paths` (list): More paths to hide.
//! - `sandbox.protected_paths` (list): More paths to keep read-only.
//! - `sandbox.readable_paths` (list): Hidden paths to show.
//! - `sandbox.withhold_variables` (list): More variables to keep from commands.
//! - `sandbox.pass_variables` (list): Variables to pass although they look secret.
//! - `sandbox.accept_partial` (boolean; false): Whether commands run unasked where the sandbox holds only in part.
//! - `limits.max_command_memory_bytes` (integer): Each confined process's memory.
//! - `limits.max_command_file_bytes` (integer): Each file that one writes.
//! - `limits.max_command_processes` (integer): All confined processes and threads.

use std::num::NonZeroU64;
use std::path::PathBuf;

use toolyard::Environment;
use toolyard::sandbox::{Domain, LocalEnvironment};

use crate::config::{Config, LOGINS};
use crate::error::ConfigError;
use crate::keys::{Keys, set};

#[derive(Clone)]
pub(crate) struct Sandbox {
    home: PathBuf,
    /// `None` if it is no file, but a pipe or a device.
    config_file: Option<PathBuf>,
    pub(crate) domains: Vec<Domain>,
    hidden: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    /// Later threads trust its notes, so only the memory tools may add one.
    memories: Option<PathBuf>,
    passed: Vec<String>,
    pub(crate) withheld: Vec<String>,
    accepts_partial: bool,
    max_memory_bytes: Option<NonZeroU64>,
    max_file_bytes: Option<NonZeroU64>,
    max_processes: Option<NonZeroU64>,
}

impl Sandbox {
    pub(crate) fn take(keys: &mut Keys, config: &Config) -> Result<Self, ConfigError> {
        let domains: Vec<String> = keys.take("sandbox.allowed_domains")?.unwrap_or_default();
        let domains = domains.iter().map(|domain| domain.parse()).collect::<Result<_, _>>();
        Ok(Self {
            home: config.home.clone(),
            config_file: std::path::absolute(keys.file()).ok().filter(|file| file.is_file()),
            domains: domains
                .map_err(|error| keys.invalid(&["sandbox", "allowed_domains"], &format!("{error}")))?,
            hidden: take_paths(keys, "hidden_paths", config)?,
            readable: take_paths(keys, "readable_paths", config)?,
            protected: take_paths(keys, "protected_paths", config)?,
            memories: keys
                .peek_text("memories.folder")
                .map(PathBuf::from)
                .filter(|folder| folder.is_absolute()),
            passed: take_names(keys, "pass_variables")?,
            withheld: take_names(keys, "withhold_variables")?,
            accepts_partial: keys.take("sandbox.accept_partial")?.unwrap_or(false),
            max_memory_bytes: keys.take("limits.max_command_memory_bytes")?,
            max_file_bytes: keys.take("limits.max_command_file_bytes")?,
            max_processes: keys.take("limits.max_command_processes")?,
        })
    }

    pub(crate) fn apply(&self, mut local: LocalEnvironment) -> LocalEnvironment {
        // By name too, for a home that is the workspace, or has links that lead out of it.
        let inside =
            ["config.toml", "hooks.json", LOGINS, "threads", "undo"].map(|name| self.home.join(name));
        local = inside.iter().chain([&self.home]).chain(&self.hidden).fold(local, LocalEnvironment::hide);
        if let Some(file) = &self.config_file {
            // A file of the project's may be tracked, and Git would then commit it as empty.
            let is_the_projects = file.canonicalize().is_ok_and(|file| file.starts_with(local.cwd()));
            local = if is_the_projects { local.protect(file) } else { local.hide(file) };
        }
        local = self.readable.iter().chain([&self.home.join("skills")]).fold(local, LocalEnvironment::reveal);
        local = self.protected.iter().chain(&self.memories).fold(local, LocalEnvironment::protect);
        local = self.domains.iter().cloned().fold(local, LocalEnvironment::allow_domain);
        local = set(local, self.max_memory_bytes.map(NonZeroU64::get), LocalEnvironment::max_memory_bytes);
        local = set(local, self.max_file_bytes.map(NonZeroU64::get), LocalEnvironment::max_file_bytes);
        local = set(local, self.max_processes.map(NonZeroU64::get), LocalEnvironment::max_processes);
        local
            .journal_dir(self.home.join("journal"))
            .pass_variables(&self.passed)
            .withhold_variables(&self.withheld)
            .accept_partial(self.accepts_partial)
    }

    pub(crate) fn domain_names(&self) -> Vec<String> {
        self.domains.iter().map(Domain::to_string).collect()
    }
}

/// A path that names nothing is a mistake. Only the home's file, which serves every project, may name one that this
/// workspace lacks.
fn take_paths(keys: &mut Keys, key: &str, config: &Config) -> Result<Vec<PathBuf>, ConfigError> {
    let paths: Vec<PathBuf> = keys.take_at(&["sandbox", key])?.unwrap_or_default();
    let is_shared = config.file.is_none() && !keys.is_overridden(&["sandbox", key]);
    let checked = paths.into_iter().map(|given| {
        let path = given
            .strip_prefix("~")
            .ok()
            .zip(std::env::home_dir())
            .map_or(given.clone(), |(rest, home)| home.join(rest));
        let problem = match config.folder.clone().unwrap_or_default().join(&path).symlink_metadata() {
            Ok(_) => return Ok(path),
            Err(_) if given.to_string_lossy().contains(['*', '?', '$']) => {
                "has a pattern or a variable; name each path"
            }
            Err(_) if path.is_relative() && is_shared => return Ok(path),
            Err(_) => "does not exist",
        };
        Err(keys.invalid(&["sandbox", key], &format!("{} {problem}", given.display())))
    });
    checked.collect()
}

fn take_names(keys: &mut Keys, key: &str) -> Result<Vec<String>, ConfigError> {
    let names: Vec<String> = keys.take_at(&["sandbox", key])?.unwrap_or_default();
    match names.iter().any(|name| name.is_empty() || name.contains(['*', '?', '=', '$', ' '])) {
        true => {
            Err(keys.invalid(&["sandbox", key], "give each variable's plain name, with no pattern or value"))
        }
        false => Ok(names),
    }
}
