//! Goals, tested by what the model receives and the host reads.
#![allow(clippy::unwrap_used)]

mod charging;
mod file;
mod log;
mod tools;

use std::sync::mpsc::{self, Receiver};

use toolyard_agent::{Agent, AgentBuilder, CallReport, Thread};
use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{CancellationToken, EventKind};
use toolyard_goal::Goals;
use toolyard_testkit::ScriptedModel;

fn agent(goals: &Goals, model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).extension(goals.clone())
}

/// A thread with this id, and its warnings.
fn start(agent: AgentBuilder, id: &str) -> (Thread, Receiver<String>) {
    let (send, warnings) = mpsc::channel();
    let thread = agent.build().unwrap().thread_options().id(id).on_event(move |event| {
        if let EventKind::Diagnostic(warning) = &event.kind {
            let _ = send.send(warning.to_string());
        }
    });
    (thread.start(), warnings)
}

async fn call(thread: &Thread, tool: &str, arguments: Value) -> CallReport {
    thread.call(tool, &arguments.to_string(), CancellationToken::new()).await.unwrap()
}
