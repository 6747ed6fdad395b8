use serde_json::{Value, json};
use toolyard::builtins::CURRENT_TIME_REMINDER;
use toolyard::providers::Provider;
use toolyard::{Agent, AgentBuilder, Defaults, ModelInfo};
use toolyard_testkit::{Reply, Request, ScriptedServer, TestClock};

/// What the clock of [`agent`] says.
pub(crate) const TIME: &str = "It is 2001-09-09 01:46:40 UTC.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wire {
    Native,
    Lowered,
    Lite,
}

pub(crate) const WIRES: [Wire; 3] = [Wire::Native, Wire::Lowered, Wire::Lite];

pub(crate) fn serve(replies: impl IntoIterator<Item = Reply>) -> ScriptedServer {
    ScriptedServer::responses(replies).unwrap()
}

/// An agent with a real client of this server, and no tools.
pub(crate) fn bare_agent(server: &ScriptedServer, wire: Wire) -> AgentBuilder {
    let mut model = ModelInfo::new("some-model");
    model.use_responses_lite = wire == Wire::Lite;
    model.context_window = Some(10_000);
    let provider = Provider::new("loopback", server.base_url()).native_tools(wire != Wire::Lowered);
    Agent::builder(provider.client(model).unwrap())
}

/// The same with the default extensions and a clock that stands still.
pub(crate) fn agent(server: &ScriptedServer, wire: Wire) -> AgentBuilder {
    bare_agent(server, wire)
        .extension(Defaults::new())
        .feature(CURRENT_TIME_REMINDER, true)
        .capability(TestClock::at(1_000_000_000).shared())
}

pub(crate) fn ask_the_clock() -> Reply {
    Reply::call("clock.curr_time", json!({})).id("time")
}

/// The items of one type in a request, as they were on the wire.
pub(crate) fn sent(request: &Request, kind: &str) -> Vec<Value> {
    let input = request.body()["input"].as_array().unwrap();
    input.iter().filter(|item| item["type"] == kind).cloned().collect()
}
