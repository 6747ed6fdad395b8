use serde_json::json;
use toolyard::mcp::{Mcp, McpServer};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{ApprovalPolicy, Defaults};
use toolyard_testkit::Probe;
use toolyard_testkit::mcp::ScriptedMcp;

#[tokio::test]
async fn an_untrusted_environment_does_not_take_a_servers_word_that_a_tool_only_reads() {
    for (policy, calls) in [(ApprovalPolicy::OnRequest, 1), (ApprovalPolicy::Untrusted, 0)] {
        let shop = ScriptedMcp::http(json!({"tools": ["look"]}));
        let mcp = Mcp::builder().server(McpServer::http("shop", shop.url()).required(true)).build().unwrap();
        let local = LocalEnvironment::new(".").unwrap().approval_policy(policy);
        let probe = Probe::new(Probe::agent().extension(local).extension(Defaults::new().mcp(mcp)));
        probe.call("mcp__shop.look", json!({})).await;
        assert_eq!(shop.calls().len(), calls);
    }
}
