//! The utility tools, tested by what the model receives.
#![allow(clippy::unwrap_used)]

mod clock;
mod context;
mod environments;
mod gates;
mod kept;
mod permissions;
mod plan;
mod plugins;
mod user_input;
#[cfg(feature = "view-image")]
mod view_image;

use toolyard_agent::{Agent, AgentBuilder, CallReport, Thread};
use toolyard_builtins::{Builtins, CURRENT_TIME_REMINDER, TOKEN_BUDGET};
use toolyard_extension_api::CancellationToken;
use toolyard_extension_api::serde_json::Value;
use toolyard_testkit::ScriptedModel;

fn with_every_gate_open(model: &ScriptedModel) -> AgentBuilder {
    let agent = Agent::builder(model.clone()).extension(Builtins::new().sleep_tool(true));
    agent.feature(CURRENT_TIME_REMINDER, true).feature(TOKEN_BUDGET, true)
}

async fn call(thread: &Thread, tool: &str, arguments: Value) -> CallReport {
    thread.call(tool, &arguments.to_string(), CancellationToken::new()).await.unwrap()
}
