use serde_json::json;
use toolyard_testkit::Reply;

use super::editor::Editor;
use crate::serve::access::patch;
use crate::support::Yard;

#[test]
fn a_session_is_listed_loaded_with_its_past_and_deleted() {
    let command = Reply::call("exec_command", json!({"cmd": "echo hi"}));
    let (yard, model) = Yard::serving([command, Reply::text("First."), Reply::text("Second.")]);
    let mut editor = Editor::open(&yard);
    editor.run("Begin");
    let (session, _) = (editor.session, editor.rpc.close());

    let mut editor = Editor { session: session.clone(), ..Editor::connect(&yard, json!({})) };
    let listed = editor.rpc.call("session/list", json!({"cwd": yard.work()}))["sessions"].take();
    assert_eq!(
        json!([listed[0]["sessionId"], listed[0]["title"], listed[0]["cwd"]]),
        json!([session, "Begin", yard.work()])
    );
    assert_eq!(editor.rpc.call("session/list", json!({"cwd": yard.home()}))["sessions"], json!([]));

    let load = json!({"sessionId": session, "cwd": yard.work(), "mcpServers": []});
    editor.rpc.call("session/load", load.clone());
    assert_eq!([editor.text("user_message_chunk"), editor.text("agent_message_chunk")], ["Begin", "First."]);
    let call = &editor.updates("tool_call")[0];
    assert_eq!([&call["title"], &call["kind"], &call["status"]], ["echo hi", "execute", "completed"]);
    editor.rpc.call("session/load", load.clone());
    editor.run("More");
    assert!(model.last_request().body_text().contains("First."));

    editor.rpc.call("session/delete", json!({"sessionId": session}));
    assert!(yard.logs().is_empty());
    assert_eq!(editor.rpc.request("session/load", load)["error"]["code"], -32002);
}

#[test]
fn a_session_works_in_the_editors_project_wherever_the_program_was_started() {
    let ((yard, _model), project) =
        (Yard::serving([patch(), Reply::text("Done.")]), tempfile::tempdir().unwrap());
    Editor::connect(&yard, json!({}))
        .with_session(json!({"cwd": project.path(), "mcpServers": []}))
        .run("Go");
    assert!(project.path().join("new.txt").exists() && !yard.work().join("new.txt").exists());
}

#[test]
fn a_missing_model_and_a_failed_turn_are_errors_that_the_editor_can_show() {
    let yard = Yard::new();
    let refused = Editor::connect(&yard, json!({})).rpc.request("session/new", json!({"cwd": yard.work()}));
    assert!(refused["error"]["message"].as_str().unwrap().contains("no model is chosen"), "{refused}");

    let plan = Reply::call("update_plan", json!({"plan": []})).repeated();
    let (yard, _model) = Yard::serving([Reply::status(400, "Too odd."), plan]);
    yard.configure("limits.max_steps = 2\n");
    let mut editor = Editor::open(&yard);
    editor.say("Go");
    let failed = editor.ended();
    assert!(failed["error"]["message"].as_str().unwrap().contains("Too odd"), "{failed}");
    editor.say("Again");
    assert_eq!(editor.ended()["result"]["stopReason"], "max_turn_requests");
}

#[test]
fn a_session_that_is_loaded_again_keeps_its_mode_and_a_guard_outlasts_every_mode() {
    let command = || Reply::call("exec_command", json!({"cmd": "ls"})).id("ls");
    let (yard, model) = Yard::serving([Reply::text("Hi."), command(), Reply::text("Done.")]);
    let mut editor = Editor::open(&yard);
    editor.set_mode("ask");
    let load = |session| json!({"sessionId": session, "cwd": yard.work(), "mcpServers": []});
    assert_eq!(
        editor.rpc.call("session/load", load(editor.session.clone()))["modes"]["currentModeId"],
        "ask"
    );

    editor.session = json!(yard.run(&["run", "-c", "tools.exec_command.require_approval=true", "Hi"]).thread);
    for mode in ["ask", "default"] {
        editor.rpc.call("session/load", load(editor.session.clone()));
        editor.set_mode(mode);
    }
    editor.say("Go");
    editor.choose("reject_once");
    editor.ended();
    assert!(!model.request(2).output("ls").contains("exited"));
}

#[test]
fn an_editors_server_cannot_stand_in_for_a_configured_one() {
    let (yard, _model) = Yard::serving([Reply::text("Hi.")]);
    yard.configure("mcp_servers.my_shop = {command = 'shop', enabled = false}\n");
    let servers = json!([{"name": "my-shop", "command": "/bin/true", "args": [], "env": []}]);
    let mut editor =
        Editor::connect(&yard, json!({})).with_session(json!({"cwd": yard.work(), "mcpServers": servers}));
    editor.run("Go");
    assert!(editor.text("agent_thought_chunk").contains("`my-shop` is left out"));
}
