//! Real shell commands as hooks, judged by what the model receives.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod answers;
mod approvals;
mod config;
mod inspect;
mod moments;
mod process;

use toolyard_extension_api::serde_json::{self, Value};
use toolyard_extension_api::{
    EventKind, HookOutcome, Json, JsonSchema, ToolError, ToolExecutor, schemars, tool_fn,
};
use toolyard_hooks::CommandHooks;
use toolyard_testkit::{Probe, json};

#[derive(serde::Deserialize, JsonSchema)]
struct Say {
    text: String,
}

fn echo() -> impl ToolExecutor {
    tool_fn("echo", "Say it back.", |say: Say, _| async move {
        if say.text == "fail" { Err(ToolError::respond("It failed.")) } else { Ok(say.text) }
    })
}

fn hooks(event: &str, commands: &[&str]) -> CommandHooks {
    let hooks: Vec<_> =
        commands.iter().map(|command| json!({"type": "command", "command": command})).collect();
    configured(json!({event: [{"hooks": hooks}]}))
}

fn configured(events: Value) -> CommandHooks {
    CommandHooks::new().events(&events, "the test").unwrap()
}

fn probe(hooks: CommandHooks) -> Probe {
    Probe::new(Probe::agent().tool(echo()).extension(hooks))
}

async fn say(probe: &Probe, text: &str) -> String {
    probe.call("echo", json!({"text": text})).await.text().to_string()
}

/// A command that prints this answer.
fn prints(answer: Value) -> String {
    format!("echo '{answer}'")
}

fn outcomes(probe: &Probe) -> Vec<HookOutcome> {
    let outcome = |kind| if let EventKind::HookRan(ran) = kind { Some(ran.outcome) } else { None };
    probe.events().into_iter().filter_map(|event| outcome(event.kind)).collect()
}
