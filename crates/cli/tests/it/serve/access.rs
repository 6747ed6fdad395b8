//! A thread's own folder, sandbox and approval policy.

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use super::client::Client;
use crate::support::Yard;

/// Adds `new.txt`.
pub(super) fn patch() -> Reply {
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
        turn["cwd"] = ".".into();
        refused(&mut client, "turn/start", turn, "`cwd` cannot change");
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
        ("approval_policy=never", json!({"sandboxPolicy": {"type": "readOnly"}}), "use `sandbox`"),
    ] {
        let mut client = Client::start(&yard, &["-c", config]);
        refused(&mut client, "thread/start", params, cause);
        client.thread(json!({"cwd": yard.home(), "sandbox": "read-only"}));
    }
}
