//! Runs commands as a tool would, and runs tests again in a process of their own.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use toolyard_extension_api::{Environment, Process, ProcessEvent, ShellCommand, ToolInvocation};
use toolyard_sandbox::LocalEnvironment;

use crate::approvals::{Calls, Person};

pub(crate) struct Machine {
    pub(crate) local: LocalEnvironment,
    pub(crate) call: ToolInvocation,
    _workspace: TempDir,
    calls: Calls,
}

impl Machine {
    pub(crate) async fn new() -> Self {
        Self::with(|local| local).await
    }

    pub(crate) async fn with(configure: impl FnOnce(LocalEnvironment) -> LocalEnvironment) -> Self {
        Self::asking(None, configure).await
    }

    /// Works in a folder of the test's.
    pub(crate) async fn at(folder: &Path) -> Self {
        Self::with(|_| LocalEnvironment::new(folder).unwrap()).await
    }

    pub(crate) async fn asking(
        person: Option<&Arc<Person>>,
        configure: impl FnOnce(LocalEnvironment) -> LocalEnvironment,
    ) -> Self {
        let mut calls = Calls::new(person);
        let call = calls.next().await;
        let workspace = TempDir::new().unwrap();
        let local = configure(LocalEnvironment::new(&workspace).unwrap());
        Self { local, call, _workspace: workspace, calls }
    }

    pub(crate) async fn next_call(&mut self) {
        self.call = self.calls.next().await;
    }

    pub(crate) fn command(&self, script: &str, tty: bool) -> ShellCommand {
        let mut command = ShellCommand::new(script, self.local.cwd());
        command.tty = tty;
        command
    }

    pub(crate) async fn start(&self, script: &str, tty: bool) -> Box<dyn Process> {
        self.local.spawn(&self.call, self.command(script, tty)).await.unwrap()
    }

    pub(crate) async fn run(&self, script: &str) -> (i32, String) {
        finish(&*self.start(script, false).await).await
    }

    pub(crate) async fn succeeds(&self, script: &str) -> String {
        let (code, output) = self.run(script).await;
        assert_eq!(code, 0, "{script}: {output}");
        output
    }

    /// What the model is told of the sandbox after a script.
    pub(crate) async fn note(&self, script: &str) -> String {
        let process = self.start(script, false).await;
        finish(&*process).await;
        process.confinement_note().unwrap_or_default()
    }

    pub(crate) async fn refusal(&self, command: ShellCommand) -> String {
        self.local.spawn(&self.call, command).await.err().unwrap().to_string()
    }
}

pub(crate) async fn finish(process: &dyn Process) -> (i32, String) {
    let mut output = Vec::new();
    loop {
        match process.next().await.unwrap() {
            ProcessEvent::Output(bytes) => output.extend(bytes),
            ProcessEvent::Exited(code) => return (code, String::from_utf8(output).unwrap()),
            other => unreachable!("{other:?}"),
        }
    }
}

pub(crate) async fn read_until(process: &dyn Process, end: &str) -> String {
    let mut output = String::new();
    while !output.contains(end) {
        match process.next().await.unwrap() {
            ProcessEvent::Output(bytes) => output.push_str(str::from_utf8(&bytes).unwrap()),
            other => unreachable!("{other:?} after {output:?}"),
        }
    }
    output
}

/// This binary, set to run the tests that match `filter`.
pub(crate) fn rerun(filter: &str) -> Command {
    // Unlike its real path, this one is open to every user.
    let mut command = Command::new("/proc/self/exe");
    command.args([filter, "--nocapture"]);
    command
}

/// The running test in a new process, or `None` in that process.
pub(crate) fn own_process() -> Option<Command> {
    const MARK: &str = "TEST_HAS_OWN_PROCESS";
    std::env::var_os(MARK).is_none().then(|| {
        let mut command = rerun(std::thread::current().name().unwrap());
        command.arg("--exact").env(MARK, "1");
        command
    })
}

pub(crate) fn passes(command: &mut Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !text.contains("ok. 0 passed"), "{text}");
}

/// A folder that commands can see, which one in `/tmp` is not.
pub(crate) fn folder() -> TempDir {
    TempDir::new_in("/var/tmp").unwrap()
}
