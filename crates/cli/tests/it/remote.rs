//! Environments on another machine, each a real `toolyard environment` with a home and a folder of its own.

mod approvals;
mod background;
mod conformance;
mod faults;
mod host;
mod restrictions;

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use toolyard::remote::{RemoteBuilder, RemoteEnvironment};
use toolyard::{AgentBuilder, NoArguments, ToolInvocation, tool_fn};
use toolyard_testkit::Probe;

use crate::support::Yard;

const FAR_SECRET: &str = "far-secret-0123456789";
const SERVE: &str = r#"exec "$0" environment -C "$1""#;

pub(crate) struct Far(Yard);

impl Far {
    pub(crate) fn new(config: &str) -> Self {
        Self(Yard::with_config(config))
    }

    /// A link that runs this script, in which `$0` is the program and `$1` the folder.
    fn command(&self, script: &str) -> Vec<String> {
        let (home, work) = (self.0.home().display(), self.0.work().display());
        let variables = [format!("TOOLYARD_HOME={home}"), format!("FAR_TOKEN={FAR_SECRET}")];
        let script = format!("echo $$ >> {home}/links; {script}");
        let shell =
            ["sh", "-c", &script, env!("CARGO_BIN_EXE_toolyard"), &work.to_string()].map(String::from);
        [&["env".into()], &variables[..], &shell].concat()
    }

    /// The line that makes it a host's environment `box`.
    pub(crate) fn key(&self) -> String {
        format!("environments.box.command = {}\n", json!(self.command(SERVE)))
    }

    fn builder(&self) -> RemoteBuilder {
        RemoteEnvironment::builder("box", self.command(SERVE))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.work().join(name)
    }

    /// The process of each link so far.
    pub(crate) fn links(&self) -> Vec<String> {
        let links = fs::read_to_string(self.0.home().join("links")).unwrap_or_default();
        links.lines().map(String::from).collect()
    }

    fn signal(&self, name: &str) {
        let process = self.links().pop().unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, &process])
                .status()
                .unwrap()
                .success()
        );
    }

    /// A pipe that the command [`HOLD`] keeps open for as long as any of it lives.
    fn lifeline(&self) -> Lifeline {
        assert!(Command::new("mkfifo").arg(self.path("line")).status().unwrap().success());
        Lifeline(self.path("line"))
    }
}

const HOLD: &str = "exec 3> line; (sleep 100; echo outlived >&3) & wait";

struct Lifeline(PathBuf);

impl Lifeline {
    /// Waits for the command to start, does something, and checks that this ends the command.
    fn ends_after(self, event: impl FnOnce()) {
        let mut pipe = fs::File::open(self.0).unwrap();
        event();
        let mut written = String::new();
        pipe.read_to_string(&mut written).unwrap();
        assert_eq!(written, "");
    }
}

/// The shell and patches, with this as their only environment.
fn agent(remote: &RemoteEnvironment) -> AgentBuilder {
    Probe::agent()
        .extension(remote.clone())
        .extension(toolyard::shell::Shell::new())
        .extension(toolyard::patch::Patch::new())
}

/// Does the work as a tool of this agent.
async fn in_call<F: Future<Output = String> + Send + 'static>(
    agent: AgentBuilder,
    work: impl Fn(ToolInvocation) -> F + Send + Sync + 'static,
) -> String {
    let tool = tool_fn("work", "Work.", move |_: NoArguments, call| {
        let work = work(call);
        async { Ok(work.await) }
    });
    Probe::new(agent.tool(tool)).call("work", json!({})).await.text()
}

fn exec(script: &str) -> Value {
    json!({"cmd": script, "yield_time_ms": 30_000})
}

fn escalated(script: &str) -> Value {
    let mut arguments = exec(script);
    arguments["sandbox_permissions"] = "require_escalated".into();
    arguments["justification"] = "Needed.".into();
    arguments
}

fn there(mut arguments: Value) -> Value {
    arguments["environment_id"] = "box".into();
    arguments
}

/// A script that adds a file by a patch.
fn adding(name: &str) -> String {
    format!("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {name}\n+hi\n*** End Patch\nEOF")
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}
