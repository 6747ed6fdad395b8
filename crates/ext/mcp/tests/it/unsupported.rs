//! Parts of MCP that are not spoken, and must not pass for success.

use serde_json::json;
use toolyard_testkit::mcp::tool;

use crate::support::*;

on_every_wire!(an_unknown_result_type_is_a_failure);

async fn an_unknown_result_type_is_a_failure(wire: Wire) {
    let answering = |name, kind| tool(name, json!({"result": {"resultType": kind, "content": []}}));
    let tools =
        [answering("later", json!("task")), answering("odd", json!(7)), answering("done", json!("complete"))];
    let (script, server) = wire.serve("s", json!({"tools": tools}));
    let probe = probe(server);
    assert_says(&fails(&probe, "mcp__s.later").await, &[r#"resultType "task""#, "may have run"]);
    assert_says(&fails(&probe, "mcp__s.odd").await, &["resultType 7"]);
    succeeds(&probe, "mcp__s.done").await;
    assert_eq!(script.calls(), ["later", "odd", "done"]);
}

#[tokio::test]
async fn a_tool_that_runs_only_as_a_task_is_left_out_with_the_reason() {
    let listed = ["required", "optional", "forbidden"].map(|support| {
        let mut listed = tool(support, json!({}));
        listed["execution"] = json!({"taskSupport": support});
        listed
    });
    let (_script, server) = HTTP.serve("s", json!({"tools": listed}));
    let probe = probe(server);
    assert_eq!(tools(&probe).await, ["mcp__s.forbidden", "mcp__s.optional"]);
    assert_says(probe.plan().await.why("mcp__s.required"), &["only as an MCP task", "taskSupport"]);
}
