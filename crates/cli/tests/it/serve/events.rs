//! Notifications of reasoning, plans, diffs and children.

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request};

use super::access::patch;
use super::client::Client;
use crate::support::Yard;

#[test]
fn reasoning_the_plan_and_the_diff_are_reported() {
    let plan = json!({"explanation": "Why", "plan": [{"step": "Write", "status": "in_progress"}]});
    let first = Reply::reasoning("Let me think").and(Reply::call("update_plan", plan));
    let (yard, _server) = Yard::serving([first, patch(), Reply::text("Done")]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    client.until("turn/completed");
    let id = client.until("item/reasoning/summaryTextDelta")["params"]["itemId"].clone();
    let item = json!({"type": "reasoning", "id": id, "summary": ["Let me think"], "content": []});
    assert_eq!(client.completed("reasoning"), item);
    let update = client.until("turn/plan/updated")["params"].clone();
    assert_eq!(update["plan"], json!([{"step": "Write", "status": "inProgress"}]));
    assert_eq!(update["explanation"], "Why");
    assert!(client.until("turn/diff/updated")["params"]["diff"].as_str().unwrap().contains("+hi"));
}

#[test]
fn a_child_is_announced_before_it_asks_and_has_no_dynamic_tools() {
    let reply = |request: &Request| match (&*request.user_text(), request.outputs().len()) {
        ("Go", 0) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Dig", 0) => patch(),
        _ => Reply::hang(),
    };
    let (yard, server) = Yard::serving([Reply::from_fn(reply).repeated()]);
    let mut client = Client::start(&yard, &["-c", "model_info.supports_search_tool=false"]);
    let tool = json!({"type": "function", "name": "lookup", "inputSchema": {"type": "object"}});
    let root = client.thread(json!({"dynamicTools": [tool], "approvalPolicy": "untrusted"}));
    client.turn(&root, "Go");
    let child = client.until("item/fileChange/requestApproval")["params"]["threadId"].clone();
    let about_child = |m: &&Value| m["params"]["threadId"] == child || m["params"]["thread"]["id"] == child;
    let about: Vec<_> = client.seen.iter().filter(about_child).collect();
    assert_eq!(about[0]["method"], "thread/started");
    assert_eq!(about[0]["params"]["thread"]["rootThreadId"], *root);
    assert_eq!(about[1]["method"], "turn/started");
    for request in server.requests() {
        assert_eq!(request.tool_names().contains(&"lookup".into()), request.user_text() == "Go");
    }
}

#[test]
fn a_slow_reader_misses_notifications_and_not_the_outcome() {
    let script = "for (let i = 0; i < 2000; i++) notify('n'.repeat(200))";
    let (yard, _server) = Yard::serving([Reply::call("exec", json!({"input": script})), Reply::text("Done")]);
    let args = ["-c", "features.code_mode=true", "-c", "limits.max_rpc_backlog_bytes=1000"];
    let mut client = Client::start(&yard, &args);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    client.take(|m| m["params"]["event"]["type"] == "call_started");
    let logged = || std::fs::read_to_string(&yard.logs()[0]).unwrap().contains("nnnnnnnn");
    assert!(
        (0..6000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10))).any(|_| logged())
    );
    assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "completed");
    let count = |kind: &str| client.seen.iter().filter(|m| m["params"]["event"]["type"] == kind).count();
    assert!((1..2000).contains(&count("notification")), "{}", count("notification"));
    assert_eq!(count("call_finished"), 1);
}
