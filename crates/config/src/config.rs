//! Where a configuration comes from, and what it is for.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(unix)]
use toolyard::code_mode::Workers;
use toolyard::threads::Restrictions;
use toolyard::{ModelClient, ModelInfo, ProviderInfo};

use crate::error::ConfigError;

/// What a gateway's clients can reach.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Servers,
    Workspace,
}

/// The folder of MCP servers' tokens, in the home.
pub(crate) const LOGINS: &str = "logins";
pub(crate) const GOAL_FILE: &str = "goals.sqlite";

pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;
pub(crate) type StandIn = Arc<dyn Fn(ModelInfo, ProviderInfo) -> Arc<dyn ModelClient> + Send + Sync>;

/// Who answers requests. The tools are planned for the configured model and provider in every case.
#[derive(Clone)]
pub(crate) enum Model {
    Configured,
    /// The configured one, which may be missing until a thread is opened.
    Late,
    StandIn(StandIn),
    Absent,
}

/// A configuration that has yet to be read: a file, with assignments laid over it.
///
/// Nothing is read from the working folder, because configuration can start processes.
///
/// # Files
///
/// The configuration, `hooks.json`, scripts, `--output-schema` and `--catalog` are read alike.
///
/// | The file has | Result |
/// |---|---|
/// | UTF-8, or UTF-16 with a BOM; any line ends; a Markdown fence around it all | Read |
/// | Another encoding | An error with the line. A wrong guess could change a path or a guard |
/// | What its format forbids, such as a trailing comma or a comment in JSON | An error with the line and column. It names a curly quote or an invisible character there by its code |
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(crate) home: PathBuf,
    pub(crate) file: Option<PathBuf>,
    pub(crate) overrides: Vec<String>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) model: Model,
    pub(crate) saves_threads: bool,
    pub(crate) may_embed: bool,
    pub(crate) has_client_tools: bool,
    pub(crate) gateway: Option<Reach>,
    pub(crate) stored: Restrictions,
    pub(crate) warn: Warn,
    #[cfg(unix)]
    pub(crate) workers: Option<Workers>,
}

impl Config {
    /// The user's own: in `$TOOLYARD_HOME`, or else in `toolyard` in the system's folder for configuration.
    pub fn user() -> Result<Self, ConfigError> {
        let chosen = std::env::var_os("TOOLYARD_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = chosen.or_else(|| Some(dirs::config_dir()?.join("toolyard")));
        home.map(Self::in_home)
            .ok_or_else(|| ConfigError::new("found no folder for configuration and state; set TOOLYARD_HOME"))
    }

    /// With this folder for `config.toml` and for all state. It need not exist yet.
    pub fn in_home(home: impl AsRef<Path>) -> Self {
        let home = home.as_ref();
        Self {
            // Absolute, so that a change of the working directory cannot move it.
            home: std::path::absolute(home).unwrap_or_else(|_| home.to_owned()),
            file: None,
            overrides: Vec::new(),
            folder: None,
            model: Model::Configured,
            saves_threads: true,
            may_embed: true,
            has_client_tools: false,
            gateway: None,
            stored: Restrictions::default(),
            warn: Arc::new(|warning| eprintln!("warning: {}", toolyard_text::revealed(warning))),
            #[cfg(unix)]
            workers: None,
        }
    }

    /// The folder of all state.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The file that is read.
    pub fn path(&self) -> PathBuf {
        self.file.clone().unwrap_or_else(|| self.home.join("config.toml"))
    }

    /// Reads this file, which must exist, in place of the home's `config.toml`.
    pub fn file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// Lays an assignment over the file, such as `features.token_budget=true`. A value that is not TOML is a string.
    pub fn set(mut self, assignment: impl Into<String>) -> Self {
        self.overrides.push(assignment.into());
        self
    }

    /// Sets a key to a string, whatever that looks like.
    pub fn set_text(self, key: &str, text: &str) -> Self {
        self.set(format!("{key}={}", toml::Value::from(text)))
    }

    /// Lets tools work in this folder, in place of the process's working directory.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Has another client answer, such as a scripted one. It is made from the facts of the configured model.
    pub fn stand_in<M: ModelClient>(
        self,
        make: impl Fn(ModelInfo, ProviderInfo) -> M + Send + Sync + 'static,
    ) -> Self {
        Self {
            model: Model::StandIn(Arc::new(move |model, provider| Arc::new(make(model, provider)))),
            ..self
        }
    }

    /// Needs no model or key, for a program that only plans or calls tools. Its threads are not saved.
    pub fn without_model(self) -> Self {
        Self { model: Model::Absent, ..self.ephemeral() }
    }

    /// Loads even if the model's name or key is missing. A client that opens a thread may then name one, or is told.
    pub fn late_model(self) -> Self {
        Self { model: Model::Late, ..self }
    }

    /// Saves no thread. Those of [`Host::thread_options`](crate::Host::thread_options) leave no goal or search evidence either.
    pub fn ephemeral(self) -> Self {
        Self { saves_threads: false, ..self }
    }

    /// Has the agent rank by words alone, for a program in which it never searches. Embeddings may begin with a download.
    pub fn without_embeddings(self) -> Self {
        Self { may_embed: false, ..self }
    }

    /// Says that a client may bring tools, so that a guard on a tool which is not there yet is no error.
    pub fn with_client_tools(self) -> Self {
        Self { has_client_tools: true, ..self }
    }

    /// For a host of one resumed thread. It keeps those of the thread's restrictions that are stricter than the file's.
    pub fn resuming(self, stored: Restrictions) -> Self {
        Self { stored, ..self }
    }

    /// Runs code mode's scripts in these processes, unless the file says `in_process`. By default they run in this one.
    #[cfg(unix)]
    pub fn script_workers(self, workers: Workers) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Takes the warnings, such as of an unknown key. By default they go to standard error.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self }
    }
}

/// Without the assignments, which may hold keys.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("path", &self.path()).finish_non_exhaustive()
    }
}
