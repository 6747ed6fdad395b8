//! The `toolyard` binary, with a home of its own.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use toml::{Table, toml};

/// Builds the binary, and gives its path and the target folder.
pub(crate) fn build() -> Result<(PathBuf, PathBuf)> {
    let output = crate::cargo(crate::workspace_root())
        .args(["build", "--bin", "toolyard", "--message-format", "json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "`cargo build` ended with {}", output.status);
    let messages = lines(&output)?;
    let binary = messages.iter().find_map(|message| message["executable"].as_str());
    let binary = Path::new(binary.context("cargo built no program")?);
    let target = binary.ancestors().nth(2).context("the program is in no target folder")?;
    Ok((binary.to_owned(), target.to_owned()))
}

pub(super) struct Toolyard<'a> {
    pub(super) binary: &'a Path,
    pub(super) variables: Vec<(&'static str, String)>,
    home: TempDir,
}

impl<'a> Toolyard<'a> {
    /// Configured with one server, named `peer`.
    pub(super) fn with_server(binary: &'a Path, server: Table) -> Result<Self> {
        let home = tempfile::tempdir().context("cannot make a temporary home")?;
        let config = toml! {
            [mcp_servers]
            peer = server
        };
        fs::write(home.path().join("config.toml"), config.to_string())?;
        Ok(Self { binary, variables: Vec::new(), home })
    }

    /// What a command prints, if it ends with this status.
    pub(super) fn text(&self, arguments: &[&str], status: i32) -> Result<String> {
        Ok(String::from_utf8(self.run(arguments, status)?.stdout)?)
    }

    pub(super) fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_slice(&self.run(arguments, 0)?.stdout)?)
    }

    /// How many tools of the server are planned. It must be ready.
    pub(super) fn planned(&self) -> Result<usize> {
        let listing = self.json(&["tools", "--json"])?;
        ensure!(listing["servers"][0]["state"] == "ready", "the server is not ready: {}", listing["servers"]);
        let tools = listing["tools"].as_array().into_iter().flatten();
        Ok(tools.filter(|tool| tool["namespace"] == "mcp__peer").count())
    }

    /// What a person sees of a call that succeeds, if they type these answers and skip every further question.
    pub(super) fn call_at_terminal(&self, tool: &str, answers: &[&str]) -> Result<String> {
        let mut script = self.command("script");
        // A question of another kind would otherwise wait for ever.
        let line = r#"timeout --foreground 60 "$TOOLYARD" call "$TOOL" -c mcp_servers.peer.default_tools_approval_mode=approve"#;
        script.args(["-qec", line, "/dev/null"]);
        script.env("SHELL", "/bin/sh").env("TOOLYARD", self.binary).env("TOOL", tool);
        let mut script = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run `script`, of util-linux")?;
        let (mut keyboard, screen) =
            script.stdin.take().zip(script.stdout.take()).context("it has no pipes")?;
        let (mut shown, mut answers) = (Vec::new(), answers.iter());
        for byte in BufReader::new(screen).bytes() {
            shown.push(byte?);
            if shown.ends_with(b"Enter to skip: ") {
                writeln!(keyboard, "{}", answers.next().unwrap_or(&""))?;
            }
        }
        let shown = String::from_utf8(shown)?;
        ensure!(script.wait()?.success(), "the call of {tool} failed:\n{shown}");
        Ok(shown)
    }

    /// Checks a call's exit status, and that the model would read each of these parts.
    pub(super) fn call(&self, tool: &str, arguments: Value, status: i32, parts: &[&str]) -> Result<()> {
        let text = self.text(&["call", tool, &arguments.to_string()], status)?;
        for part in parts {
            ensure!(text.contains(part), "the result of {tool} lacks {part:?}: {text:?}");
        }
        Ok(())
    }

    /// The events of a turn in which a scripted model makes this call.
    pub(super) fn turn(&self, tool: &str, arguments: Value) -> Result<Vec<Value>> {
        let replies =
            json!([{"items": [{"call": tool, "arguments": arguments}]}, {"items": [{"text": "Done."}]}]);
        fs::write(
            self.home.path().join("script.json"),
            json!({"version": 1, "replies": replies}).to_string(),
        )?;
        lines(&self.run(&["run", "--json", "--script", "script.json", "Go."], 0)?)
    }

    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.home).env("TOOLYARD_HOME", self.home.path());
        command.env("NO_PROXY", "127.0.0.1,localhost").envs(self.variables.iter().cloned());
        command
    }

    fn run(&self, arguments: &[&str], status: i32) -> Result<Output> {
        let output = self
            .command(self.binary)
            .args(arguments)
            .output()
            .with_context(|| format!("cannot run {}", self.binary.display()))?;
        ensure!(
            output.status.code() == Some(status),
            "`toolyard {}` ended with {}, not {status}:\n{}{}",
            arguments.join(" "),
            output.status,
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
        );
        Ok(output)
    }
}

fn lines(output: &Output) -> Result<Vec<Value>> {
    let values = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    values.collect::<Result<_, _>>().context("the output is not JSON lines")
}
