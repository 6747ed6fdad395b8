//! One run of the `toolyard` binary, with a home of its own and none of the developer's variables.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use toolyard_testkit::ScriptedServer;

/// Is in every prompt, argument, result and error.
pub(super) const CONTENT: &str = "marmalade";
pub(super) const KEY: &str = "collector-key-0123456789abcdef";

pub(super) struct Toolyard {
    pub(super) command: Command,
    home: TempDir,
}

impl Toolyard {
    pub(super) fn new(binary: &Path, model: &ScriptedServer, config: &str) -> Result<Self> {
        let home = tempfile::tempdir().context("cannot make a temporary home")?;
        let base = format!(
            "model = 'tiny'\nmodel_provider = 'local'\nmax_output_tokens = 500\nsandbox_mode = 'danger-full-access'\n\
             model_info.supports_search_tool = false\nmodel_providers.local = {{base_url = '{}', wire_api = 'chat'}}\n",
            model.base_url()
        );
        crate::write(&home.path().join("config.toml"), &(base + config))?;
        std::fs::create_dir(home.path().join("work"))?;
        let mut command = Command::new(binary);
        command
            .args(["run", &format!("Make {CONTENT}.")])
            .current_dir(home.path().join("work"))
            .stdin(Stdio::null());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .env("TOOLYARD_HOME", home.path())
            .env("OTEL_EXPORTER_OTLP_HEADERS", format!("authorization=Bearer%20{KEY}"));
        Ok(Self { command, home })
    }

    pub(super) fn run(&mut self, status: i32) -> Result<()> {
        let output = self.command.output().context("cannot run toolyard")?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(
            output.status.code() == Some(status),
            "toolyard ended with {}, not {status}:\n{said}",
            output.status
        );
        ensure!(!said.contains(KEY), "toolyard printed the collector's key:\n{said}");
        Ok(())
    }

    /// A file that a command or a hook left in the working folder.
    pub(super) fn read(&self, name: &str) -> Result<String> {
        std::fs::read_to_string(self.home.path().join("work").join(name))
            .with_context(|| format!("nothing wrote {name}"))
    }
}
