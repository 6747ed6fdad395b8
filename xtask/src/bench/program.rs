//! What differs between the measured programs.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use toml::{Table, toml};

use super::api::Api;
use crate::codex;

pub(super) enum Program {
    Toolyard(PathBuf),
    Codex(PathBuf),
}

impl Program {
    /// The arguments with which it runs one turn.
    pub(super) fn turn(&self) -> &'static [&'static str] {
        match self {
            Self::Toolyard(_) => &["run", "--json", "Go."],
            Self::Codex(_) => &["exec", "--json", "--skip-git-repo-check", "Go."],
        }
    }

    pub(super) fn speaks(&self, api: Api) -> bool {
        api == Api::Responses || matches!(self, Self::Toolyard(_))
    }

    /// It gets none of this process's environment.
    pub(super) fn command(&self, home: &Path) -> Command {
        let (file, home_variable) = match self {
            Self::Toolyard(file) => (file, "TOOLYARD_HOME"),
            Self::Codex(file) => (file, "CODEX_HOME"),
        };
        let mut command = Command::new(file);
        command.env_clear();
        command.envs([("HOME", home), (home_variable, home)]);
        command.envs([("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8")]);
        command
    }

    pub(super) fn config(&self, base_url: &str, api: Api) -> Table {
        let wire_api = api.wire_api();
        let mut provider = toml! {
            name = "scripted"
            base_url = base_url
            wire_api = wire_api
            request_max_retries = 0
            stream_max_retries = 0
        };
        let mut config = match self {
            Self::Toolyard(_) => {
                provider.insert("native_tools".into(), (api != Api::Chat).into());
                Table::new()
            }
            Self::Codex(_) => codex::settings(base_url),
        };
        // Codex knows this model, and gives it direct tools and tool search.
        config.extend(toml! {
            model = "gpt-5.5"
            model_provider = "scripted"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"

            [model_providers]
            scripted = provider
        });
        config
    }

    /// The folder in its home where it logs threads.
    pub(super) fn log_folder(&self) -> &'static str {
        match self {
            Self::Toolyard(_) => "threads",
            Self::Codex(_) => "sessions",
        }
    }

    /// The executables that it needs for tools and code mode.
    pub(super) fn executables(&self) -> Vec<PathBuf> {
        match self {
            Self::Toolyard(file) => vec![file.clone()],
            Self::Codex(file) => vec![file.clone(), file.with_file_name("codex-code-mode-host")],
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Toolyard(_) => out.write_str("Toolyard"),
            Self::Codex(_) => write!(out, "Codex {}", codex::VERSION),
        }
    }
}
