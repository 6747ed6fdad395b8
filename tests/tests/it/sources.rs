//! Every kind of source in one agent.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard::dynamic::{Declarations, DynamicAnswer, DynamicClient};
use toolyard::mcp::{Mcp, McpServer};
use toolyard::sandbox::LocalEnvironment;
use toolyard::web::HostedSearch;
use toolyard::{
    AgentBuilder, BeforeCall, Defaults, Feature, HookCall, ToolError, ToolHook, ToolInvocation, async_trait,
};
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::{CallOutcome, Probe};

/// The names of the client's tools that were called.
#[derive(Default)]
struct Client(Mutex<Vec<String>>);

#[async_trait]
impl DynamicClient for Client {
    async fn call(&self, call: &ToolInvocation, _arguments: Value) -> Result<DynamicAnswer, ToolError> {
        self.0.lock().unwrap().push(call.tool().to_string());
        Ok(DynamicAnswer::text("Ada"))
    }
}

fn probe(agent: AgentBuilder, shop: &ScriptedMcp, client: Arc<Client>) -> Probe {
    let mcp = Mcp::builder().server(McpServer::http("shop", shop.url()).required(true)).build().unwrap();
    let environment = LocalEnvironment::new(env!("CARGO_MANIFEST_DIR")).unwrap();
    let agent =
        agent.extension(HostedSearch::Live).extension(Defaults::new().mcp(mcp)).extension(environment);
    let lookup = json!({"type": "function", "name": "lookup", "description": "Look.", "inputSchema": {"type": "object"}});
    let options = agent.feature(Feature::CODE_MODE, true).build().unwrap().thread_options();
    let options = options.data(Declarations::from_json(&json!([lookup])).unwrap());
    Probe::of_thread(options.capability::<dyn DynamicClient>(client))
}

#[tokio::test]
async fn the_products_own_sources_stand_in_the_order_of_their_ranks() {
    let shop = ScriptedMcp::http(json!({"tools": ["find"]}));
    let plan = probe(Probe::agent(), &shop, Arc::default()).plan().await;
    let expected = [
        "exec",
        "exec_command",
        "list_mcp_resources",
        "update_plan",
        "apply_patch",
        "multi_agent_v1.spawn_agent",
        "mcp__shop.find",
        "get_goal",
        "lookup",
        "tool_search",
        "web_search",
    ];
    let names = plan.router().plan().tools().map(|tool| tool.name().to_string());
    assert_eq!(names.filter(|name| expected.contains(&&**name)).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn one_hook_guards_every_source_whether_a_model_or_a_script_calls() {
    struct OnlyScripts;
    #[async_trait]
    impl ToolHook for OnlyScripts {
        async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
            let allowed = call.invocation().payload().text().contains("await tools.");
            Ok(if allowed { BeforeCall::Allow } else { BeforeCall::Block("Not today.".into()) })
        }
    }
    let (shop, client) = (ScriptedMcp::http(json!({"tools": ["find"]})), Arc::<Client>::default());
    let probe = probe(Probe::agent().hook(OnlyScripts), &shop, Arc::clone(&client));
    for (tool, input) in [
        ("apply_patch", json!("*** Begin Patch\n*** End Patch")),
        ("exec", json!("text(1)")),
        ("tool_search", json!({"query": "find"})),
        ("mcp__shop.find", json!({})),
        ("lookup", json!({})),
    ] {
        let report = probe.call(tool, input).await;
        assert_eq!((report.outcome, &*report.text()), (CallOutcome::Blocked, "Not today."), "{tool}");
    }
    for tool in ["mcp__shop__find", "lookup"] {
        let told = probe.call("exec", json!(format!("await tools.{tool}({{}})"))).await.text();
        assert!(told.starts_with("Script failed") && told.contains("Not today."), "{told}");
    }
    assert!(shop.calls().is_empty() && client.0.lock().unwrap().is_empty());
}
