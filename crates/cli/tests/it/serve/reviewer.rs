//! A client that leaves approvals to a reviewer says yes to all that it is asked, so it must not be asked.

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request};

use super::approvals::{COMMAND, status, touch};
use super::client::Client;
use crate::support::Yard;

fn escalating() -> (Yard, toolyard_testkit::ScriptedServer) {
    let reply = |request: &Request| match request.outline().last() {
        Some(last) if last.starts_with("user: ") => touch(&request.user_text()),
        _ => Reply::text("Done."),
    };
    Yard::serving([Reply::from_fn(reply).repeated()])
}

fn sdk(yard: &Yard, args: &[&str]) -> Client {
    let mut client = Client::of_command(yard, &[args, &["app-server", "--listen", "stdio://"]].concat());
    client.call("initialize", json!({"clientInfo": {"name": "codex_python_sdk", "version": "1"}}));
    client
}

fn defaults() -> Value {
    json!({"approvalPolicy": "on-request", "approvalsReviewer": "auto_review"})
}

#[track_caller]
fn assert_refuses(client: &mut Client, yard: &Yard, thread: &str, file: &str) {
    client.turn(thread, file);
    let next = client.take(|message| message["method"] == COMMAND || message["method"] == "turn/completed");
    assert_eq!(next["method"], "turn/completed");
    assert_eq!(client.completed("commandExecution")["status"], "declined");
    assert!(!yard.work().join(file).exists());
}

#[test]
fn what_needs_approval_is_refused_and_both_sides_learn_why() {
    let (yard, model) = escalating();
    let mut client = sdk(&yard, &[]);
    let started = client.call("thread/start", defaults());
    assert_eq!(started["approvalsReviewer"], "auto_review");
    assert_refuses(&mut client, &yard, started["thread"]["id"].as_str().unwrap(), "one");
    assert!(model.last_request().output("one").contains("`auto_review`"));
    assert!(client.until("warning")["params"]["message"].as_str().unwrap().contains("approvalsReviewer"));
}

#[test]
fn the_reviewer_outlasts_a_resume_and_a_fork_until_another_is_named() {
    let (yard, _model) = escalating();
    let mut client = sdk(&yard, &[]);
    let thread = client.thread(defaults());
    assert_refuses(&mut client, &yard, &thread, "one");
    client.close();

    let mut client = Client::start(&yard, &[]);
    let copy = client.call("thread/fork", json!({"threadId": thread}))["thread"]["id"].take();
    assert_refuses(&mut client, &yard, copy.as_str().unwrap(), "two");
    client.call("thread/resume", json!({"threadId": thread}));
    assert_refuses(&mut client, &yard, &thread, "three");

    let input = json!([{"type": "text", "text": "four"}]);
    client.call("turn/start", json!({"threadId": thread, "input": input, "approvalsReviewer": "user"}));
    let request = client.until(COMMAND);
    client.answer(&request, json!({"decision": "accept"}));
    assert_eq!(status(&mut client), "completed");
    assert!(yard.work().join("four").exists());
}

#[test]
fn the_sdk_is_not_asked_about_a_thread_from_elsewhere_unless_it_says_so() {
    let (yard, _model) = escalating();
    let mut editor = Client::start(&yard, &[]);
    let thread = editor.thread(json!({"approvalsReviewer": "user"}));
    editor.turn(&thread, "one");
    editor.until(COMMAND);
    editor.close();
    let mut client = sdk(&yard, &[]);
    assert_eq!(client.call("thread/resume", json!({"threadId": thread}))["approvalsReviewer"], "auto_review");
    assert!(client.until("warning")["params"]["message"].as_str().unwrap().contains("still waits"));
    assert!(!client.close().seen.iter().any(|message| message["method"] == COMMAND));

    let mut client = sdk(&yard, &[]);
    client.call("thread/resume", json!({"threadId": thread, "approvalsReviewer": "user"}));
    assert_eq!(client.until(COMMAND)["params"]["command"], "touch one");
}

#[test]
fn the_sdks_defaults_and_overrides_fit_any_configuration() {
    let (yard, _model) = escalating();
    for policy in ["never", "untrusted"] {
        let assignment = format!("approval_policy=\"{policy}\"");
        let mut client = sdk(&yard, &["--config", &assignment, "--config", "model=other"]);
        let started = client.call("thread/start", defaults());
        assert_eq!([&started["approvalPolicy"], &started["model"]], [policy, "other"]);
    }
    yard.run(&["app-server", "--listen", "ws://127.0.0.1:1"]).says(&["stdio://"]);

    let mut unset = sdk(&yard, &["--config", "model=''"]);
    let refused = unset.request("thread/start", defaults());
    assert!(refused["error"]["message"].as_str().unwrap().contains("no model is chosen"), "{refused}");
    assert_eq!(unset.call("thread/start", json!({"model": "named"}))["model"], "named");
}
