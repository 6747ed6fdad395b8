use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_testkit::{Reply, Request, ScriptedServer};

pub(crate) const CLOCK: &str = "features.current_time_reminder=true";

/// A home and a working directory.
pub(crate) struct Yard {
    home: TempDir,
    work: TempDir,
}

impl Yard {
    pub(crate) fn new() -> Self {
        Self { home: TempDir::new().unwrap(), work: TempDir::new().unwrap() }
    }

    pub(crate) fn with_config(text: impl AsRef<[u8]>) -> Self {
        let yard = Self::new();
        fs::write(yard.home().join("config.toml"), text).unwrap();
        yard
    }

    /// Configured with the provider `local` at this address, and no retries.
    pub(crate) fn at(base_url: &str) -> Self {
        Self::with_config(format!(
            "model = 'tiny'\nmodel_provider = 'local'\n\
             [model_providers.local]\nbase_url = '{base_url}'\nrequest_max_retries = 0\nstream_max_retries = 0\n"
        ))
    }

    pub(crate) fn serving(replies: impl IntoIterator<Item = Reply>) -> (Self, ScriptedServer) {
        let server = ScriptedServer::responses(replies).unwrap();
        (Self::at(&server.base_url()), server)
    }

    /// Adds lines to the start of the configuration.
    pub(crate) fn configure(&self, lines: &str) {
        let path = self.home().join("config.toml");
        fs::write(&path, lines.to_owned() + &fs::read_to_string(&path).unwrap()).unwrap();
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    pub(crate) fn work(&self) -> &Path {
        self.work.path()
    }

    /// The threads' logs. A kill may leave an empty file, which is none.
    pub(crate) fn logs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home().join("threads")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.metadata().unwrap().len() > 0).collect()
    }

    /// Writes a file in the working directory.
    pub(crate) fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes `script.json`.
    pub(crate) fn script(&self, replies: Value) {
        self.write("script.json", json!({"version": 1, "replies": replies}).to_string());
    }

    /// No key or proxy of the developer's reaches the program.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_toolyard"));
        command.env_clear().envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        command.env("TOOLYARD_HOME", self.home()).current_dir(&self.work).args(args);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    pub(crate) fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Runs it with a standard output that nobody reads.
    pub(crate) fn run_unread(&self, args: &[&str]) -> Ran {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Ran::of(self.command(args).stdout(writer))
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    /// Without the line that gives `thread`.
    pub(crate) stderr: String,
    pub(crate) thread: Option<String>,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// Checks that it ended with this status and one line, which has all these parts.
    #[track_caller]
    pub(crate) fn refused(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!((self.status, self.stderr.lines().count()), (Some(status), 1), "{self:#?}");
        assert!(self.stderr.starts_with("error: "), "{self:#?}");
        self.says(parts)
    }

    #[track_caller]
    pub(crate) fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in {self:#?}");
        }
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The names of the planned tools, from `tools --json`.
    pub(crate) fn planned(&self) -> Vec<String> {
        let listing = self.json();
        listing["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let mut stderr = text(output.stderr);
        let thread = stderr.lines().find_map(|line| line.strip_prefix("thread: ")).map(str::to_owned);
        if let Some(id) = &thread {
            stderr = stderr.replacen(&format!("thread: {id}\n"), "", 1);
        }
        Self { status: output.status.code(), stdout: text(output.stdout), stderr, thread }
    }
}

#[cfg(unix)]
pub(crate) fn signal(name: &str, child: &std::process::Child) {
    Command::new("sh").args(["-c", "kill -s \"$0\" \"$1\"", name, &child.id().to_string()]).status().unwrap();
}

/// The first paragraph of a request's instructions, without the parts that extensions add.
pub(crate) fn base(request: &Request) -> &str {
    request.prompt().instructions.as_deref().unwrap().split("\n\n").next().unwrap()
}

/// A request's outline, after the note that tells the model where it works.
pub(crate) fn conversation(request: &Request) -> Vec<String> {
    let mut outline = request.outline();
    assert!(outline.remove(0).starts_with("developer: <situation>"), "{request:?}");
    outline
}
