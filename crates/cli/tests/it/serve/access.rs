//! A thread's own folder, sandbox and approval policy.

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use super::client::Client;
use crate::support::Yard;

/// Adds `new.txt`.
pub(crate) fn patch() -> Reply {
    let script = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.txt\n+hi\n*** End Patch\nEOF";
    Reply::call("exec_command", json!({"cmd": script}))
}

#[track_caller]
fn refused(client: &mut Client, method: &str, params: Value, cause: &str) {
    let reply = client.request(method, params);
    assert_eq!(reply["error"]["code"], -32602, "{reply}");
    assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
}

#[test]
fn each_thread_acts_in_its_own_folder_and_sandbox() {
    let (yard, _server) = Yard::serving([patch(), Reply::text("Refused"), patch(), Reply::text("Done")]);
    std::fs::create_dir(yard.work().join("sub")).unwrap();
    let mut client = Client::start(&yard, &[]);
    for (sandbox, written) in [("read-only", false), ("workspace-write", true)] {
        let started =
            client.call("thread/start", json!({"cwd": "sub", "sandbox": sandbox, "approvalPolicy": "never"}));
        let mut turn = json!({
            "threadId": started["thread"]["id"],
            "input": [{"type": "text", "text": "Go"}],
            "cwd": started["cwd"],
            "sandboxPolicy": started["sandbox"],
            "approvalPolicy": "never",
        });
        client.call("turn/start", turn.clone());
        client.until("turn/completed");
        assert_eq!(yard.work().join("sub/new.txt").exists(), written);
        turn["cwd"] = "missing".into();
        refused(&mut client, "turn/start", turn, "cannot work in");
    }
    assert!(!yard.work().join("new.txt").exists());
}

#[test]
fn a_thread_is_never_wider_than_the_configuration() {
    let (yard, _server) = Yard::serving([]);
    std::os::unix::fs::symlink(yard.home(), yard.work().join("link")).unwrap();
    for (config, params, cause) in [
        ("sandbox_mode=read-only", json!({"sandbox": "workspace-write"}), "sandbox_mode=workspace-write"),
        ("approval_policy=never", json!({"approvalPolicy": "untrusted"}), "approval_policy=untrusted"),
        ("approval_policy=untrusted", json!({"approvalPolicy": "never"}), "approval_policy=never"),
        ("approval_policy=never", json!({"cwd": yard.home()}), "outside"),
        ("approval_policy=never", json!({"cwd": "link"}), "outside"),
        ("approval_policy=never", json!({"cwd": "missing"}), "cannot work in"),
        ("approval_policy=never", json!({"sandbox": "open"}), "read-only"),
        (
            "sandbox_mode=read-only",
            json!({"sandboxPolicy": {"type": "workspaceWrite"}}),
            "sandbox_mode=workspace-write",
        ),
    ] {
        let mut client = Client::start(&yard, &["-c", config]);
        refused(&mut client, "thread/start", params, cause);
        client.thread(json!({"cwd": yard.home(), "sandbox": "read-only"}));
    }
}

/// Starts a thread, and saves it by a turn.
fn saved(yard: &Yard, params: Value) -> String {
    let mut client = Client::start(yard, &[]);
    let id = client.thread(params);
    client.turn(&id, "Go");
    client.until("turn/completed");
    client.close();
    id
}

#[test]
fn a_resumed_thread_keeps_its_folder_and_sandbox_unless_the_request_names_others() {
    let (yard, _server) =
        Yard::serving([Reply::text("Yes"), patch(), Reply::text("No"), patch(), Reply::text("Done")]);
    std::fs::create_dir(yard.work().join("sub")).unwrap();
    let id = saved(&yard, json!({"cwd": "sub", "sandbox": "read-only", "approvalPolicy": "never"}));
    let mut client = Client::start(&yard, &[]);
    for (sandbox, written) in [(None, false), (Some("workspace-write"), true)] {
        let resumed = client.call("thread/resume", json!({"threadId": id, "sandbox": sandbox}));
        assert_eq!(resumed["approvalPolicy"], "never");
        client.turn(&id, "Go");
        client.until("turn/completed");
        assert_eq!(yard.work().join("sub/new.txt").exists(), written);
        client.call("thread/unsubscribe", json!({"threadId": id}));
    }
    let warned =
        client.seen.iter().filter(|it| it["method"] == "warning" && it.to_string().contains("read-only"));
    assert_eq!(warned.count(), 1);
}

#[test]
fn what_a_thread_remembers_is_never_wider_than_the_configuration() {
    let (yard, _server) = Yard::serving([Reply::text("Yes")]);
    std::fs::create_dir(yard.work().join("sub")).unwrap();
    let id = saved(&yard, json!({"approvalPolicy": "untrusted"}));
    let mut client = Client::start(&yard, &["-C", "sub", "-c", "approval_policy=never"]);
    refused(&mut client, "thread/resume", json!({"threadId": id}), "send \"never\"");
    let resumed = client.call("thread/resume", json!({"threadId": id, "approvalPolicy": "never"}));
    assert!(resumed["cwd"].as_str().unwrap().ends_with("/sub"), "{resumed}");
    assert!(client.until("warning").to_string().contains("outside"));
}

#[test]
fn a_turn_keeps_to_the_budget() {
    let (yard, server) = Yard::serving([Reply::call("get_goal", json!({})).usage(100, 10).repeated()]);
    let mut client = Client::start(&yard, &["-c", "budget.max_tokens=50"]);
    let id = client.thread(json!({}));
    client.turn(&id, "Go");
    let turn = client.until("turn/completed")["params"]["turn"].clone();
    assert!(turn["error"]["message"].as_str().unwrap().contains("`budget.max_tokens`"), "{turn}");
    assert_eq!(server.requests().len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_has_the_other_machines_under_its_own_sandbox() {
    let far = crate::remote::Far::new("");
    let touch = || Reply::call("exec_command", json!({"cmd": "touch made", "environment_id": "box"})).id("a");
    let (yard, server) = Yard::serving([touch(), Reply::text("Refused"), touch(), Reply::text("Done")]);
    yard.configure(&far.key());
    let mut client = Client::start(&yard, &[]);
    for (sandbox, made) in [("read-only", false), ("workspace-write", true)] {
        let thread = client.thread(json!({"sandbox": sandbox}));
        client.turn(&thread, "Go");
        client.until("turn/completed");
        assert_eq!(far.path("made").exists(), made);
    }
    assert!(server.request(0).body_text().contains("Its sandbox is read-only."));
    assert!(server.request(1).output("a").contains("Read-only file system"));
    client.thread(json!({"sandbox": "read-only"}));
    assert_eq!(far.links().len(), 2);
}

#[test]
fn a_turn_can_narrow_its_thread_which_keeps_its_tools_and_instructions() {
    let (yard, model) = Yard::serving([patch(), Reply::text("One."), patch(), Reply::text("Two.")]);
    let mut client = Client::start(&yard, &[]);
    let tool = json!({"type": "function", "name": "lookup", "inputSchema": {"type": "object"}});
    let thread = client.thread(json!({"dynamicTools": [tool], "developerInstructions": "Rhyme."}));
    for (kind, is_written) in [("readOnly", false), ("workspaceWrite", true)] {
        let input = json!([{"type": "text", "text": "Go"}]);
        let turn = json!({"threadId": thread, "input": input, "sandboxPolicy": {"type": kind}, "approvalPolicy": "never"});
        client.call("turn/start", turn);
        assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "completed");
        assert_eq!(yard.work().join("new.txt").exists(), is_written);
    }
    let last = model.last_request();
    assert!(
        last.offers("lookup") && last.body_text().contains("Rhyme.") && last.body_text().contains("One.")
    );
}

#[test]
fn settings_in_config_hold_or_are_refused_and_so_is_another_provider() {
    let (yard, _model) = Yard::serving([]);
    let mut client = Client::start(&yard, &[]);
    let started = client
        .call("thread/start", json!({"config": {"sandbox_mode": "read-only"}, "modelProvider": "local"}));
    assert_eq!(started["sandbox"]["type"], "readOnly");
    for refused in
        [json!({"config": {"features": {"shell_tool": false}}}), json!({"modelProvider": "ollama"})]
    {
        assert_eq!(client.request("thread/start", refused)["error"]["code"], -32602);
    }
}

#[test]
fn a_misspelt_restriction_is_refused() {
    let (yard, _server) = Yard::serving([]);
    let mut client = Client::start(&yard, &[]);
    for (name, meant) in
        [("sandboxMode", "sandbox"), ("approval_policy", "approvalPolicy"), ("ephemral", "ephemeral")]
    {
        refused(&mut client, "thread/start", json!({name: "read-only"}), &format!("write `{meant}"));
    }
}
