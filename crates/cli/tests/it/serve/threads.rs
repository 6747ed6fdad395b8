//! Threads and turns.

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use super::client::Client;
use crate::support::{Yard, conversation};

fn say(thread: &str, text: &str) -> Value {
    json!({"threadId": thread, "input": [{"type": "text", "text": text}]})
}

#[test]
fn a_turn_is_answered_and_then_streamed() {
    let yard = Yard::new();
    let mut client = Client::scripted(&yard, json!([{"items": [{"text": "Hello there"}]}]));
    let thread = client.thread(json!({}));
    let turn = client.turn(&thread, "Hi");
    let start = client.seen.len();
    client.until("turn/completed");
    let events = &client.seen[start..];
    assert!(events.iter().all(|m| m["params"]["threadId"] == *thread && m["params"]["turnId"] == *turn));
    let methods = events.iter().map(|m| m["method"].as_str().unwrap());
    let methods: Vec<_> = methods.filter(|m| m.starts_with("turn") || m.starts_with("item")).collect();
    let delta = "item/agentMessage/delta";
    let [started, completed] = ["item/started", "item/completed"];
    assert_eq!(
        methods,
        ["turn/started", started, completed, started, delta, delta, completed, "turn/completed"]
    );
    assert_eq!(client.completed("userMessage")["content"], json!([{"type": "text", "text": "Hi"}]));
    let id = client.until(delta)["params"]["itemId"].clone();
    let item = json!({"type": "agentMessage", "id": id, "text": "Hello there"});
    assert_eq!(client.completed("agentMessage"), item);

    client.turn(&thread, "The script has no more");
    let failed = client.until("turn/completed")["params"]["turn"].clone();
    assert!(failed["status"] == "failed" && failed["error"]["message"].is_string(), "{failed}");
}

#[test]
fn more_input_joins_the_running_turn() {
    let (yard, server) = Yard::serving([Reply::call("wait_here", json!({})), Reply::text("Done")]);
    let mut client = Client::start(&yard, &[]);
    let tool = json!({"type": "function", "name": "wait_here", "description": "d", "inputSchema": {"type": "object"}});
    let thread = client.thread(json!({"dynamicTools": [tool]}));
    let turn = client.turn(&thread, "One");
    let call = client.until("item/tool/call");
    let mut stale = say(&thread, "Never");
    stale["expectedTurnId"] = "other".into();
    assert_eq!(client.request("turn/steer", stale)["error"]["code"], -32600);
    assert_eq!(client.call("turn/steer", say(&thread, "Two")), json!({"turnId": turn}));
    assert_eq!(client.turn(&thread, "Three"), turn);
    client.answer(&call, json!({"contentItems": [], "success": true}));
    client.until("turn/completed");
    assert_eq!(conversation(&server.request(1))[3..], ["user: Two", "user: Three"]);
    assert_eq!(client.request("turn/steer", say(&thread, "Late"))["error"]["code"], -32600);
}

#[test]
fn threads_run_at_once_and_the_end_of_input_interrupts_them() {
    let yard = Yard::new();
    let hang = json!({"items": [{"text": "Wait"}], "stop": "hang"});
    let mut client = Client::scripted(&yard, vec![hang; 20].into());
    for _ in 0..20 {
        let thread = client.thread(json!({}));
        client.turn(&thread, "Go");
        client.until("item/completed");
    }
    let ended = client.close();
    let interrupted = ended.seen.iter().filter(|m| m["params"]["turn"]["status"] == "interrupted");
    assert_eq!((ended.status, interrupted.count(), yard.logs().len()), (Some(0), 20, 20));
}

#[test]
fn a_released_thread_resumes_with_its_history() {
    let (yard, server) = Yard::serving([Reply::text("First"), Reply::text("Second")]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({"personality": "dry"}));
    assert_eq!(client.until("warning")["params"]["message"], "ignored parameters: `personality`");
    client.turn(&thread, "One");
    client.until("turn/completed");
    assert_eq!(client.call("thread/unsubscribe", json!({"threadId": thread}))["status"], "unsubscribed");
    assert_eq!(client.request("turn/start", say(&thread, "Closed"))["error"]["code"], -32600);
    client.call("thread/resume", json!({"threadId": thread}));
    client.turn(&thread, "Two");
    client.until("turn/completed");
    assert_eq!(conversation(&server.request(1)), ["user: One", "assistant: First", "user: Two"]);
}

#[test]
fn open_threads_have_a_cap() {
    let (yard, _server) = Yard::serving([]);
    let mut client = Client::start(&yard, &["-c", "limits.max_rpc_threads=1"]);
    let thread = json!({"threadId": client.thread(json!({}))});
    let refusal = client.request("thread/start", json!({}));
    assert!(refusal["error"]["message"].as_str().unwrap().contains("limits.max_rpc_threads"), "{refusal}");
    client.call("thread/resume", thread.clone());
    client.call("thread/unsubscribe", thread);
    client.thread(json!({}));
}

#[test]
fn an_ephemeral_thread_is_not_saved_and_has_the_model_that_it_last_named() {
    let (yard, server) = Yard::serving([Reply::text("Hi").repeated()]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({"ephemeral": true, "model": "huge"}));
    for (field, value, model, effort) in [
        ("summary", "auto", "huge", None),
        ("effort", "high", "huge", Some("high")),
        ("model", "tiny", "tiny", Some("high")),
    ] {
        let mut turn = say(&thread, "Go");
        turn[field] = value.into();
        client.call("turn/start", turn);
        assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "completed");
        let body = server.last_request().body().clone();
        assert_eq!((&body["model"], body["reasoning"]["effort"].as_str()), (&json!(model), effort));
    }
    client.close();
    assert!(yard.logs().is_empty());
}

#[test]
fn a_guard_from_the_command_line_holds_until_one_lifts_it() {
    let (yard, server) = Yard::serving([Reply::text("Yes.").repeated()]);
    let mut thread = None;
    for (args, is_offered) in [
        (&["-c", "tools.update_plan.enabled=false"][..], false),
        (&[], false),
        (&["-c", "tools.update_plan = {enabled = true}"], true),
        (&[], true),
    ] {
        let mut client = Client::start(&yard, args);
        let id = thread.get_or_insert_with(|| client.thread(json!({})));
        client.call("thread/resume", json!({"threadId": id}));
        client.turn(id, "Go");
        client.until("turn/completed");
        client.close();
        assert_eq!(server.last_request().offers("update_plan"), is_offered, "{args:?}");
    }
}

#[test]
fn nothing_of_an_ephemeral_or_a_deleted_thread_stays_in_the_home() {
    let stays = |yard: &Yard| {
        let mut grep = std::process::Command::new("grep");
        String::from_utf8(grep.args(["-rl", "hush-hush"]).arg(yard.home()).output().unwrap().stdout).unwrap()
    };
    let patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
    for is_ephemeral in [true, false] {
        let (yard, _server) = Yard::serving([
            Reply::call("create_goal", json!({"objective": "hush-hush"})),
            Reply::call("exec_command", json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF")})),
            Reply::text("Done."),
        ]);
        let file = yard.write("a", "hush-hush");
        let mut client = Client::start(&yard, &[]);
        let thread = client.thread(json!({"ephemeral": is_ephemeral}));
        client.turn(&thread, "Go");
        client.until("turn/completed");
        client.close();
        assert!(!file.exists());
        if !is_ephemeral {
            assert!(
                ["goals.sqlite", "undo"].iter().all(|place| stays(&yard).contains(place)),
                "{}",
                stays(&yard)
            );
            yard.run(&["threads", "delete", &thread]).ok();
        }
        assert_eq!(stays(&yard), "");
    }
}
