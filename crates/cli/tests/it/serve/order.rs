//! Which requests wait for which.

use serde_json::{Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::ScriptedMcp;

use super::client::Client;
use crate::support::Yard;

/// A saved thread, and a server on which no thread opens until the MCP server may list its tools.
fn held(args: &[&str]) -> (String, Client, ScriptedMcp, impl Sized + use<>) {
    let (yard, model) = Yard::serving([Reply::text("Yes.").repeated()]);
    let saved = yard.run(&["run", "Go"]).ok().thread.unwrap();
    let mcp = ScriptedMcp::http(json!({"tools": ["find"], "hold": ["tools/list"]}));
    yard.configure(&format!(
        "mcp_servers.shop = {{url = '{}', required = true, startup_timeout_sec = 600}}\n",
        mcp.url()
    ));
    (saved, Client::start(&yard, args), mcp, (yard, model))
}

fn replies(seen: &[Value]) -> Vec<(&str, bool)> {
    seen.iter()
        .filter_map(|message| Some((message["id"].as_str()?, message.get("result").is_some())))
        .collect()
}

#[test]
fn a_request_waits_for_those_of_its_own_thread_only() {
    let (saved, mut client, mcp, _kept) = held(&[]);
    let input = json!([{"type": "text", "text": "More"}]);
    client.send(json!({"id": "resume", "method": "thread/resume", "params": {"threadId": saved}}));
    client.send(json!({"id": "turn", "method": "turn/start", "params": {"threadId": saved, "input": input}}));
    client.send(json!({"id": "other", "method": "thread/unsubscribe", "params": {"threadId": "other"}}));
    client.take(|message| message["id"] == "other");
    mcp.release("tools/list");
    assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "completed");
    assert_eq!(replies(&client.seen), [("other", true), ("resume", true), ("turn", true)]);
}

#[test]
fn threads_that_are_being_opened_count_and_are_answered_after_the_input_ends() {
    let (saved, mut client, mcp, _kept) = held(&["-c", "limits.max_rpc_threads=1"]);
    client.send(json!({"id": "first", "method": "thread/resume", "params": {"threadId": saved}}));
    client.send(json!({"id": "second", "method": "thread/start"}));
    client.take(|message| message["id"] == "second");
    mcp.release("tools/list");
    assert_eq!(replies(&client.close().seen), [("second", false), ("first", true)]);
}

#[test]
fn a_thread_that_fills_the_room_for_waiting_requests_stops_no_other() {
    let (saved, mut client, mcp, _kept) = held(&["-c", "limits.max_rpc_line_bytes=1000"]);
    client.send(json!({"id": "resume", "method": "thread/resume", "params": {"threadId": saved}}));
    for number in 0..1100 {
        client.send(json!({"id": number, "method": "turn/interrupt", "params": {"threadId": saved, "turnId": "none"}}));
    }
    client.send(json!({"id": "other", "method": "thread/unsubscribe", "params": {"threadId": "other"}}));
    let refusal = client.take(|message| message["id"] == 1099);
    assert!(refusal["error"]["message"].as_str().unwrap().starts_with("too many requests wait"), "{refusal}");
    client.take(|message| message["id"] == "other");
    mcp.release("tools/list");
    assert_eq!(replies(&client.close().seen), [("other", true), ("resume", true)]);
}
