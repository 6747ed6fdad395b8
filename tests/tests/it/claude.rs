//! Models that bind their thinking, and gateways to them.

use serde_json::{Value, json};
use toolyard::mcp::{Mcp, McpServer};
use toolyard::providers::Provider;
use toolyard::threads::TurnInput;
use toolyard::{Agent, AgentBuilder, Defaults, NoArguments, tool_fn};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Reply, Request, ScriptedServer};

fn agent(server: &ScriptedServer, defaults: Defaults) -> AgentBuilder {
    let model = Provider::anthropic().base_url(server.base_url()).api_key("key").client("claude-opus-5-6");
    let ping = || tool_fn("ping", "Check the line.", |_: NoArguments, _| async { Ok("pong") });
    let knock = tool_fn("knock", "Knock on a door.", |_: NoArguments, _| async { Ok("open") });
    Agent::builder(model.unwrap()).extension(defaults).tool(ping()).tool(knock.deferred())
}

fn thoughts(request: &Request) -> usize {
    request.body()["messages"].to_string().matches(r#""type":"thinking""#).count()
}

#[tokio::test]
async fn refused_thinking_goes_from_the_named_block_on_and_stays_out() {
    let ping = || Reply::call("ping", json!({}));
    let stale = "messages.3.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    let replies = [ping(), ping(), ping(), Reply::status(400, stale), ping(), Reply::text("Done.")];
    let server = ScriptedServer::messages(replies).unwrap();
    agent(&server, Defaults::new()).build().unwrap().thread().run("Go.").await.unwrap();
    assert_eq!(server.requests().iter().map(thoughts).collect::<Vec<_>>(), [0, 1, 2, 3, 1, 2]);
}

#[tokio::test]
async fn a_gateway_that_refuses_references_gets_the_hits_in_the_list() {
    let refusal = Reply::status(400, "tools.9.defer_loading: Extra inputs are not permitted");
    let replies = [
        Reply::search(json!({"query": "door"})),
        refusal,
        Reply::call("knock", json!({})),
        Reply::text("Done."),
    ];
    let server = ScriptedServer::messages(replies).unwrap();
    agent(&server, Defaults::new()).build().unwrap().thread().run("Go.").await.unwrap();
    let last = server.last_request();
    assert!(last.offers("knock") && !last.body().to_string().contains("defer_loading"));
    assert_eq!((server.requests().len(), last.outputs().pop().unwrap().as_str()), (4, "open"));
}

#[tokio::test]
async fn a_hit_that_its_server_drops_costs_no_thinking() {
    let grow = tool("grow", json!({"add": "sprout"}));
    let shop = ScriptedMcp::http(json!({"tools": ["wilt", grow]}));
    let mcp = Mcp::builder().server(McpServer::http("shop", shop.url()).required(true)).build().unwrap();
    let replies = [
        Reply::search(json!({"query": "wilt grow"})),
        Reply::text("Found."),
        Reply::call("mcp__shop.grow", json!({})),
        Reply::text("Grown."),
        Reply::text("Done."),
    ];
    let server = ScriptedServer::messages(replies).unwrap();
    let thread = agent(&server, Defaults::new().mcp(mcp)).build().unwrap().thread();
    thread.run("Look.").await.unwrap();
    shop.set("tools", json!([grow]));
    thread.run("Grow.").await.unwrap();
    shop.wait_for("tools/list", 2).await;
    thread.run("And?").await.unwrap();
    assert!(server.last_request().body()["tools"].to_string().contains("wilt"));
    assert_eq!(thoughts(&server.last_request()), 4);
}

#[tokio::test]
async fn a_new_situation_costs_no_thinking() {
    let server = ScriptedServer::messages([Reply::text("Yes.").repeated()]).unwrap();
    let thread = agent(&server, Defaults::new()).situation("In /a.").build().unwrap().thread();
    thread.run("One.").await.unwrap();
    thread.set_situation("In /b.");
    thread.run("Two.").await.unwrap();
    assert!(server.request(1).body()["messages"][2].to_string().contains("In /b."));
    assert_eq!(thoughts(&server.request(1)), 1);
}

#[tokio::test]
async fn an_answer_is_checked_if_its_schema_could_go_only_in_words() {
    let server = ScriptedServer::messages([Reply::text("One and two."), Reply::text(r#"{"a": 1}"#)]).unwrap();
    let counts: Value = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let thread = agent(&server, Defaults::new()).build().unwrap().thread();
    let answer = thread.run(TurnInput::from("Count.").with_output_schema(counts)).await.unwrap();
    assert_eq!(answer.text, r#"{"a": 1}"#);
}
