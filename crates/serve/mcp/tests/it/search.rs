use toolyard_code_mode::CodeMode;
use toolyard_core::{Planner, PlannerBuilder};
use toolyard_extension_api::*;
use toolyard_search::Search;
use toolyard_serve_mcp::Server;

use crate::support::*;

fn office() -> PlannerBuilder {
    let tool = |name: &str| tool_fn(name, "File a form.", |_: NoArguments, _call| async { Ok("filed") });
    let planner =
        Planner::builder().extension(Search::new()).extension(CodeMode::new()).tool(pay().0.deferred());
    let planner =
        planner.tool(tool("secret").with_exposure(ToolExposure::Hidden)).tool(tool("removed").deferred());
    (0..500)
        .fold(planner, |planner, n| planner.tool(tool(&format!("office.form_{n}")).deferred()))
        .policy(ToolRules::new().remove("removed"))
}

struct NoSevens;

#[async_trait]
impl ToolHook for NoSevens {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        Ok(if call.invocation().tool().name() == "form_7" {
            BeforeCall::Block("no sevens".into())
        } else {
            BeforeCall::Allow
        })
    }
}

#[tokio::test]
async fn call_tool_reaches_what_a_search_finds_under_its_own_guards() {
    let mut peer = Peer::open(office().hook(NoSevens).build()).await;
    assert_eq!(peer.names().await, ["tool_search", "call_tool"]);
    let found = peer.call("tool_search", json!({"query": "form_42"})).await;
    let hit = &found["result"]["structuredContent"]["tools"][0];
    assert_eq!((&hit["name"], &hit["inputSchema"]["type"]), (&json!("office__form_42"), &json!("object")));

    for (arguments, expected) in [
        (json!({"name": "office__form_42"}), "filed"),
        (json!({"name": "office__form_7"}), "no sevens"),
        (json!({"name": "secret"}), "there is no tool `secret`"),
        (json!({"name": "removed"}), "there is no tool `removed`"),
        (json!({"name": "call_tool"}), "there is no tool `call_tool`"),
        (json!({"name": "pay", "cents": 5}), "go inside `arguments`"),
        (json!({"name": "pay", "arguments": {"cents": true}}), "failed to parse function arguments"),
        (json!({"name": "pay", "arguments": [5]}), "must be an object"),
    ] {
        let result = peer.call("call_tool", arguments).await;
        assert!(text(&result).contains(expected), "{result}");
    }
    assert_eq!(peer.call("secret", json!({})).await["error"]["code"], -32602);
    let question = peer.call("call_tool", json!({"name": "pay", "arguments": {"cents": 5}})).await;
    assert_eq!(text(&peer.answer(&question, yes()).await), "paid 5");
}

#[tokio::test]
async fn a_script_outlives_its_call_and_asks_through_the_next() {
    let mut peer = Peer::open(Server::from(office().build()).feature(Feature::CODE_MODE_ONLY, true)).await;
    assert_eq!(peer.names().await, ["exec", "wait"]);
    assert_eq!(peer.call("office__form_1", json!({})).await["error"]["code"], -32602);
    assert!(text(&peer.call("exec", json!({"code": "1"})).await).contains("takes one string, `input`"));

    let script = "yield_control(); text(await tools.pay({cents: 5}))";
    let mut message = peer.call("exec", json!({"input": script})).await;
    // The question may come before the first call has ended, or after.
    loop {
        message = match message.get("result") {
            None => peer.answer(&message, yes()).await,
            Some(result) if result.to_string().contains("paid 5") => break,
            Some(result) => {
                assert_eq!(result["isError"], false, "{result}");
                peer.call("wait", json!({"cell_id": "1"})).await
            }
        };
    }
}
