//! Plan mode changes nothing, whatever else is allowed.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Reply, Request};

use crate::remote::Far;
use crate::support::Yard;

const PLAN: &str = "collaboration_mode = 'plan'\n";
const FREE: &str = "sandbox_mode = 'danger-full-access'\n";
const PATCH: &str = "*** Begin Patch\n*** Add File: made\n+text\n*** End Patch";

fn run(id: &str, arguments: Value) -> Reply {
    Reply::call("exec_command", arguments).id(id)
}

#[test]
fn no_setting_lets_anything_change() {
    for settings in
        [FREE, "unconfined_prefixes = [['touch']]\nsandbox_workspace_write.network_access = true\n"]
    {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!("echo > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        let (yard, model) = Yard::serving([
            run("read", json!({"cmd": "cat kept"})),
            run("write", json!({"cmd": "chmod +x kept; touch made"})),
            run("git", json!({"cmd": "git add kept"})),
            run("connect", json!({"cmd": connect})),
            run("escalate", json!({"cmd": "touch made", "sandbox_permissions": "require_escalated"})),
            run("heredoc", json!({"cmd": format!("apply_patch <<'EOF'\n{PATCH}\nEOF")})),
            Reply::custom_call("apply_patch", PATCH).id("patch"),
            Reply::custom_call("exec", "text(await tools.exec_command({cmd: 'touch made'}))").id("script"),
            Reply::text("The plan."),
        ]);
        yard.configure(&format!("sandbox.allowed_domains = ['{}']\n", server.local_addr().unwrap()));
        yard.configure(&format!("{PLAN}{settings}features.code_mode = true\n"));
        let kept = yard.write("kept", "as it was");
        assert!(
            std::process::Command::new("git")
                .args(["init", "-q"])
                .arg(yard.work())
                .status()
                .unwrap()
                .success()
        );
        let permissions = kept.metadata().unwrap().permissions();
        yard.run(&["run", "Go"]).ok();

        let request = model.last_request();
        assert!(request.body_text().contains("You are in plan mode."));
        assert!(request.output("read").contains("as it was"));
        for id in ["write", "git", "escalate", "heredoc", "patch", "script"] {
            assert!(request.output(id).contains("plan mode"), "{id}: {}", request.output(id));
        }
        assert!(!yard.work().join("made").exists() && !yard.work().join(".git/index").exists());
        assert_eq!(kept.metadata().unwrap().permissions(), permissions);
        server.set_nonblocking(true).unwrap();
        assert!(server.accept().is_err() && request.output("connect").contains("refused"));
    }
}

#[test]
fn children_and_other_machines_are_held_too() {
    let far = Far::new(FREE);
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Go", []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Go", [spawned]) => {
            let spawned: Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]}))
        }
        ("Dig", []) => run("here", json!({"cmd": "touch made"})),
        ("Dig", [_]) => run("there", json!({"cmd": "touch made", "environment_id": "box"})),
        _ => Reply::text("Done."),
    };
    let (yard, model) = Yard::serving([Reply::from_fn(reply).repeated()]);
    yard.configure(&format!("{PLAN}{FREE}{}model_info.supports_search_tool = false\n", far.key()));
    yard.run(&["run", "Go"]).ok();
    let child = model.requests().into_iter().rfind(|request| request.user_text() == "Dig").unwrap();
    assert!(child.body_text().contains("You are in plan mode."));
    for id in ["here", "there"] {
        assert!(child.output(id).contains("Read-only file system"), "{}", child.output(id));
    }
    assert!(!yard.work().join("made").exists() && !far.path("made").exists());
}

#[test]
fn only_a_servers_read_only_tools_run_unasked() {
    let (mut look, mut order) =
        (tool("look", json!({"text": "Seen."})), tool("order", json!({"text": "Sold."})));
    (look["annotations"], order["annotations"]) = (json!({"readOnlyHint": true}), json!({}));
    let server = ScriptedMcp::http(json!({"tools": [look, order]}));
    let yard = Yard::with_config(format!(
        "{PLAN}[mcp_servers.shop]\nurl = '{}'\ndefault_tools_approval_mode = 'approve'\n",
        server.url()
    ));
    assert!(yard.run(&["call", "mcp__shop.look"]).ok().stdout.contains("Seen."));
    for policy in ["approval_policy=on-request", "approval_policy=never"] {
        let refused = yard.run(&["call", "mcp__shop.order", "-c", policy]);
        assert!(refused.status == Some(1) && refused.stdout.contains("plan mode"), "{refused:#?}");
    }
    assert!(
        yard.run(&["call", "mcp__shop.order", "-c", "collaboration_mode=default"])
            .ok()
            .stdout
            .contains("Sold.")
    );
}

#[test]
fn a_thread_resumes_in_plan_mode_unless_the_command_line_says_otherwise() {
    let reply =
        |request: &Request| match request.outline().last().is_some_and(|last| last.starts_with("user")) {
            true => Reply::call("exec_command", json!({"cmd": "echo yes > made"})),
            false => Reply::text("Done."),
        };
    let (yard, model) = Yard::serving([Reply::from_fn(reply).repeated()]);
    yard.configure("collaboration_mode = 'default'\n");
    yard.run(&["run", "Plan", "-c", "collaboration_mode=plan"]).ok();
    yard.run(&["run", "--resume", "last", "More"]).ok();
    assert!(!yard.work().join("made").exists());
    let planning = model.last_request();
    assert_eq!(planning.body_text().matches("<collaboration_mode>").count(), 1);

    yard.run(&["run", "--resume", "last", "Act", "-c", "collaboration_mode=default"]).ok();
    assert!(model.last_request().items().starts_with(&planning.items()));
    assert!(model.last_request().body_text().contains("Plan mode has ended"));
    fs::remove_file(yard.work().join("made")).unwrap();
    yard.run(&["run", "--resume", "last", "Again"]).ok();
    assert!(yard.work().join("made").exists());
}
