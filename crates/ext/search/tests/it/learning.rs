//! What a search learns, tested by what later searches find.

mod files;
mod ranking;
mod threads;

use std::path::Path;

use toolyard_extension_api::*;
use toolyard_search::Search;
use toolyard_testkit::{Agent, AgentBuilder, Probe, ScriptedModel};

const TOOLS: [(&str, &str); 5] = [
    ("sky.forecast", "Tell the weather."),
    ("sky.history", "Tell the weather."),
    ("mail.send", "Deliver a letter."),
    ("mail.list", "Show each letter."),
    ("shop.refund", "Give money back."),
];

fn agent(model: ScriptedModel, search: &Search) -> AgentBuilder {
    let fail = |_: NoArguments, _| async { Err::<String, ToolError>("no".into()) };
    let agent = Agent::builder(model).extension(search.clone());
    let agent = agent.tool(tool_fn("shop.broken", "Weigh a parcel.", fail).deferred());
    TOOLS.into_iter().fold(agent, |agent, (name, description)| {
        agent.tool(tool_fn(name, description, |_: NoArguments, _| async { Ok("done") }).deferred())
    })
}

/// A process of its own, as far as the search can tell.
fn start(folder: &Path) -> (Search, Probe) {
    let search = Search::new().learn_in(folder);
    let probe = Probe::new(agent(ScriptedModel::default(), &search));
    (search, probe)
}

async fn find(probe: &Probe, query: &str) -> Vec<String> {
    let report = probe.call("tool_search", json!({"query": query})).await;
    assert!(!report.entry.failed, "{}", report.text());
    let specs: Vec<ToolSpec> = serde_json::from_str(&report.text()).unwrap_or_default();
    specs.iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
}

async fn teach(probe: &Probe, query: &str, tool: &str) {
    assert!(find(probe, query).await.iter().any(|hit| hit == tool));
    assert_eq!(probe.call(tool, json!({})).await.text(), "done");
}
