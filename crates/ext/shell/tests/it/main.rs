//! The shell tools, on an environment in memory and on this machine.
#![allow(clippy::unwrap_used)]

mod background;
mod fake;
mod hooks;
#[cfg(target_os = "linux")]
mod local;
mod output;
mod patches;
mod planning;
mod redraws;
mod sessions;
mod tags;

use toolyard_extension_api::{CancellationToken, Environments, serde_json::Value};
use toolyard_shell::Shell;
use toolyard_testkit::{AgentBuilder, CallReport, Probe, json};

use fake::Fake;

fn agent(fake: &Fake) -> AgentBuilder {
    agent_with(fake, Shell::new())
}

fn agent_with(fake: &Fake, shell: Shell) -> AgentBuilder {
    Probe::agent().extension(Environments::of(fake.clone())).extension(shell)
}

fn rig() -> (Fake, Probe) {
    let fake = Fake::new("box");
    let probe = Probe::new(agent(&fake));
    (fake, probe)
}

async fn exec(probe: &Probe, cmd: &str) -> CallReport {
    probe.call("exec_command", json!({"cmd": cmd})).await
}

fn field<'a>(report: &'a CallReport, name: &str) -> &'a Value {
    assert!(report.value.is_some(), "{}", report.text());
    &report.value.as_ref().unwrap()[name]
}

/// What the model reads after `Output:`.
fn body(report: &CallReport) -> String {
    let text = report.text();
    assert!(text.contains("Output:\n"), "{text}");
    text.split_once("Output:\n").unwrap().1.into()
}

/// Makes a call, and cancels it once `when` is done.
async fn cancelled(probe: &Probe, tool: &str, input: Value, when: impl Future<Output = ()>) -> CallReport {
    let (cancel, input) = (CancellationToken::new(), input.to_string());
    let stop = async {
        when.await;
        cancel.cancel();
    };
    tokio::join!(probe.thread().call(tool, &input, cancel.clone()), stop).0.unwrap()
}

/// A role with the session tools, but neither `shell_command` nor `apply_patch`.
fn guardian() -> toolyard_extension_api::Role {
    toolyard_extension_api::Role::new("guardian").only(["exec_command", "write_stdin"])
}
