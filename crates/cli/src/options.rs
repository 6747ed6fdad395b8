//! What every command takes.

use std::path::{Path, PathBuf};

use clap::Args;
use toolyard_config::{Config, Host};
use toolyard_testkit::{Script, ScriptedModel};

use crate::failure::Failure;
use crate::{log, terminal};

pub(crate) const COMMON: &str = "Common options";

// A doc comment here would replace the text of `--help`.
#[derive(Args, Clone)]
#[command(next_help_heading = COMMON)]
pub(crate) struct Options {
    #[arg(skip)]
    pub(crate) config: Option<PathBuf>,
    #[arg(skip)]
    pub(crate) overrides: Vec<String>,
    /// Let tools work in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    /// Use this model provider
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) provider: Option<String>,
    /// Use this model
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) model: Option<String>,
}

impl Options {
    /// The user's configuration, with these options laid over it.
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        Ok(self.laid_over(Config::user()?))
    }

    pub(crate) fn laid_over(&self, config: Config) -> Config {
        let mut config = self.overrides.iter().fold(config, Config::set).on_warning(terminal::warning);
        for (key, text) in [("model_provider", &self.provider), ("model", &self.model)] {
            config = text.iter().fold(config, |config, text| config.set_text(key, text));
        }
        if let Some(file) = &self.config {
            // Or `-C` would change what it means.
            let fixed = self.directory.as_ref().and_then(|_| std::path::absolute(file).ok());
            config = config.file(fixed.as_ref().unwrap_or(file));
        }
        #[cfg(unix)]
        let config = config.script_workers(toolyard::code_mode::Workers::of_this_program());
        config
    }

    /// Moves to the folder of `-C`, and makes a host that asks at the terminal.
    pub(crate) fn load(&self, config: &Config) -> Result<Host, Failure> {
        self.enter()?;
        Ok(with_keys_withheld(config.load_with(terminal::ask::lend)?))
    }

    /// As [`Self::load`], for a host that asks a program.
    pub(crate) fn load_for_client(&self, config: Config) -> Result<Host, Failure> {
        self.enter()?;
        Ok(with_keys_withheld(config.with_client_tools().load()?))
    }

    /// The folder of `-C`, or else the current one, as a thread remembers it.
    pub(crate) fn folder(&self) -> Result<PathBuf, Failure> {
        let folder = self.directory.as_deref().unwrap_or(Path::new("."));
        folder.canonicalize().map_err(|error| no_folder(folder, &error))
    }

    pub(crate) fn enter(&self) -> Result<(), Failure> {
        let enter =
            |folder: &PathBuf| std::env::set_current_dir(folder).map_err(|error| no_folder(folder, &error));
        self.directory.iter().try_for_each(enter)
    }
}

fn with_keys_withheld(host: Host) -> Host {
    log::withhold(host.secrets());
    host
}

fn no_folder(folder: &Path, error: &std::io::Error) -> Failure {
    Failure::Usage(format!("cannot work in {}: {error}; -C takes a folder", folder.display()))
}

/// Has the script at `path`, if there is one, play the model.
pub(crate) fn with_script_at(config: Config, path: Option<&Path>) -> Result<Config, Failure> {
    let script = path.map(Script::load).transpose().map_err(|error| Failure::Usage(error.to_string()))?;
    Ok(script.into_iter().fold(config, with_script))
}

pub(crate) fn with_script(config: Config, script: Script) -> Config {
    let played = ScriptedModel::new(script);
    config.stand_in(move |model, provider| played.clone().with_info(model).with_provider(provider))
}
