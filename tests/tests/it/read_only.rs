//! Which bundled tools say that they change nothing, or may run again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use toolyard::Defaults;
use toolyard::builtins::{CURRENT_TIME_REMINDER, TOKEN_BUDGET};
use toolyard::mcp::{Mcp, McpServer};
use toolyard::memories::{MEMORIES, Memories};
use toolyard::sandbox::LocalEnvironment;
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::*;

/// Notes what each tool says, and runs none.
#[derive(Clone, Default)]
struct Said(Arc<Mutex<BTreeMap<String, (bool, bool)>>>);

#[async_trait]
impl ToolLayer for Said {
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
        let said = (inner.tool().is_read_only(), inner.tool().is_safe_to_repeat());
        self.0.lock().unwrap().insert(call.tool().to_string(), said);
        Ok(ToolOutput::text(""))
    }
}

#[tokio::test]
async fn reads_say_so_and_a_servers_hint_does_not_count() {
    let hinted =
        json!({"name": "peek", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let server = ScriptedMcp::http(json!({"tools": [hinted], "resources": []}));
    let mcp = Mcp::builder().server(McpServer::http("s", server.url()).required(true)).build().unwrap();
    let (folder, said) = (tempfile::tempdir().unwrap(), Said::default());
    let agent = Probe::agent().extension(Defaults::new().mcp(mcp)).extension(Memories::new(folder.path()));
    let agent = agent.extension(LocalEnvironment::new(folder.path()).unwrap()).layer("*", said.clone());
    let features = [CURRENT_TIME_REMINDER, TOKEN_BUDGET, MEMORIES];
    let probe = Probe::new(features.into_iter().fold(agent, |agent, feature| agent.feature(feature, true)));
    let (reads, repeats, neither) = ((true, true), (false, true), (false, false));
    for (tool, input, expected) in [
        ("view_image", json!({"path": "a.png"}), reads),
        ("clock.curr_time", json!({}), reads),
        ("get_context_remaining", json!({}), reads),
        ("update_plan", json!({"plan": []}), reads),
        ("get_goal", json!({}), reads),
        ("memories.list", json!({}), reads),
        ("tool_search", json!({"query": "peek"}), reads),
        ("list_mcp_resources", json!({}), reads),
        ("new_context", json!({}), repeats),
        ("mcp__s.peek", json!({}), neither),
        ("create_goal", json!({"objective": "Win."}), neither),
        ("exec_command", json!({"cmd": "ls"}), neither),
    ] {
        let told = probe.call(tool, input).await.text();
        assert_eq!(said.0.lock().unwrap().get(tool), Some(&expected), "{tool}: {told}");
    }
}
