//! What MCP servers say marks the thread.

use toolyard::mcp::{Mcp, McpServer};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::*;

fn agent(server: &ScriptedMcp) -> AgentBuilder {
    let server =
        McpServer::http("s", server.url()).required(true).approval_mode(toolyard::mcp::ApprovalMode::Approve);
    Probe::agent().extension(Mcp::builder().server(server).build().unwrap())
}

#[tokio::test]
async fn every_answer_of_an_mcp_server_marks_the_thread() {
    let refusal = json!({"isError": true, "content": [{"type": "text", "text": "No."}]});
    let server = ScriptedMcp::http(json!({
        "tools": [
            "echo",
            tool("refuse", json!({"result": refusal})),
            tool("fault", json!({"error": {"code": -32603, "message": "Disk full"}})),
        ],
        "resources": [{"uri": "note://a", "name": "a", "text": "A note."}],
    }));
    let agent = agent(&server).build().unwrap();
    for (tool, input, marks) in [
        ("mcp__s.echo", json!({}), true),
        ("mcp__s.refuse", json!({}), true),
        ("mcp__s.fault", json!({}), true),
        ("list_mcp_resources", json!({}), true),
        ("read_mcp_resource", json!({"server": "s", "uri": "note://a"}), true),
        ("read_mcp_resource", json!({"server": "s", "uri": "note://missing"}), true),
        ("read_mcp_resource", json!({"server": "unknown", "uri": "note://a"}), false),
    ] {
        let probe = Probe::of_thread(agent.thread_options());
        let told = probe.call(tool, input).await.text();
        assert_eq!(probe.thread().context().has_outside_content(), marks, "{tool}: {told}");
    }
}
