use std::fs;

use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Reply, Request};

use super::editor::{Editor, PERMISSION};
use crate::serve::access::patch;
use crate::serve::approvals::touch;
use crate::support::Yard;

fn run(script: &str) -> Reply {
    Reply::call("exec_command", json!({"cmd": script}))
}

#[test]
fn a_turn_streams_thoughts_a_plan_a_command_a_diff_and_its_answer() {
    let plan = Reply::call("update_plan", json!({"plan": [{"step": "Write", "status": "in_progress"}]}));
    let edit = run(
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\nEOF",
    );
    let replies = [
        Reply::reasoning("Hm.").and(plan),
        run("echo '```'; exit 3").id("c"),
        edit.id("p"),
        Reply::text("All done."),
    ];
    let (yard, _model) = Yard::serving(replies);
    let path = yard.write("a.txt", "old\n").canonicalize().unwrap();
    let mut editor = Editor::open(&yard);
    editor.run("Go");

    assert_eq!(
        [editor.text("agent_thought_chunk"), editor.text("agent_message_chunk")],
        ["Hm.", "All done."]
    );
    assert_eq!(
        editor.updates("plan")[0]["entries"],
        json!([{"content": "Write", "priority": "medium", "status": "in_progress"}])
    );
    let (calls, ends) = (editor.updates("tool_call"), editor.updates("tool_call_update"));
    assert_eq!(
        calls.iter().map(|call| call["kind"].clone()).collect::<Value>(),
        json!(["think", "execute", "edit"])
    );
    assert_eq!([&ends[1]["toolCallId"], &ends[1]["status"]], ["c", "failed"]);
    assert_eq!(ends[1]["content"][0]["content"]["text"], "````\n```\n````");
    assert_eq!(
        (&calls[2]["title"], &calls[2]["locations"]),
        (&json!("Edit a.txt"), &json!([{"path": path}]))
    );
    assert_eq!(
        ends[2]["content"],
        json!([{"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"}])
    );
    assert!(editor.rpc.seen.iter().all(|message| message["jsonrpc"] == "2.0"));
}

#[test]
fn only_an_offered_yes_lets_a_command_out_of_the_sandbox() {
    let files = ["rejected", "unknown", "once", "always", "unasked"];
    let (yard, _model) = Yard::serving(files.map(touch).into_iter().chain([Reply::text("Done.")]));
    let mut editor = Editor::open(&yard);
    editor.say("Go");
    let asked = editor.choose("reject_once");
    assert_eq!(editor.updates("tool_call")[0]["toolCallId"], asked["toolCall"]["toolCallId"]);
    assert!(asked["toolCall"]["content"].to_string().contains("Outside the sandbox"), "{asked}");
    ["yes", "allow_once", "allow_always"].into_iter().for_each(|option| drop(editor.choose(option)));
    assert_eq!(editor.ended()["result"]["stopReason"], "end_turn");
    assert_eq!(files.map(|file| yard.work().join(file).exists()), [false, false, true, true, true]);
}

#[test]
fn a_cancel_ends_the_turn_and_its_question_and_the_session_goes_on() {
    let (yard, _model) = Yard::serving([touch("one"), Reply::text("Next.")]);
    let mut editor = Editor::open(&yard);
    editor.say("Go");
    let request = editor.rpc.until(PERMISSION);
    let second = json!({"sessionId": editor.session, "prompt": [{"type": "text", "text": "Now"}]});
    assert_eq!(editor.rpc.request("session/prompt", second)["error"]["code"], -32600);
    editor
        .rpc
        .send(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": editor.session}}));
    editor.rpc.answer(&request, json!({"outcome": {"outcome": "cancelled"}}));
    assert_eq!(editor.ended()["result"]["stopReason"], "cancelled");
    assert_eq!(editor.updates("tool_call_update")[0]["status"], "failed");
    editor.run("Again");
    assert!(!yard.work().join("one").exists());
}

#[test]
fn the_mode_that_always_asks_covers_commands_and_patches_and_outlasts_a_restart() {
    let (yard, _model) =
        Yard::serving([run("ls"), patch(), Reply::text("One."), run("ls"), Reply::text("Two.")]);
    let mut editor = Editor::open(&yard);
    editor.set_mode("ask");
    editor.say("Go");
    editor.choose("allow_once");
    editor.choose("reject_once");
    editor.ended();
    assert!(!yard.work().join("new.txt").exists());
    let (session, _) = (editor.session, editor.rpc.close());

    let mut editor = Editor { session: session.clone(), ..Editor::connect(&yard, json!({})) };
    let resumed = editor.rpc.call("session/resume", json!({"sessionId": session, "cwd": yard.work()}));
    assert_eq!(resumed["modes"]["currentModeId"], "ask");
    editor.set_mode("default");
    editor.run("Again");
    let unknown = editor.rpc.request("session/set_mode", json!({"sessionId": session, "modeId": "yolo"}));
    assert_eq!(unknown["error"]["code"], -32602);
}

#[test]
fn attachments_reach_the_model_as_text_and_paths() {
    let (yard, model) = Yard::serving([Reply::text("Yes.")]);
    let mut editor = Editor::open(&yard);
    editor.send(json!([
        {"type": "text", "text": "Compare "},
        {"type": "resource_link", "name": "a b.rs", "uri": "file:///src/a%20b.rs#L1:3"},
        {"type": "resource", "resource": {"uri": "file:///src/c.md", "text": "```\ncode"}},
    ]));
    editor.ended();
    let said = model.last_request().user_text();
    assert!(
        said.contains("`/src/a b.rs` (L1:3)") && said.contains("`/src/c.md`:\n````\n```\ncode\n````"),
        "{said}"
    );
}

#[test]
fn the_editors_servers_serve_its_session_alone_and_end_with_it() {
    let mut find = tool("find", json!({"text": "Found."}));
    find["annotations"] = json!({});
    let server = ScriptedMcp::stdio(json!({"tools": [find]}));
    let reply = |request: &Request| match request.outputs().pop() {
        None => Reply::call("mcp__shop.find", json!({})),
        Some(output) => Reply::text(output),
    };
    let (yard, _model) = Yard::serving([Reply::from_fn(reply).repeated()]);
    let servers = json!([
        {"name": "shop", "command": server.command(), "args": server.args(), "env": []},
        {"type": "sse", "name": "old", "url": "http://127.0.0.1:1/sse", "headers": []},
    ]);
    let mut editor = Editor::connect(&yard, json!({"session": {"notices": {}}}))
        .with_session(json!({"cwd": yard.work(), "mcpServers": servers}));
    editor.say("Go");
    editor.choose("allow_once");
    editor.ended();
    assert!(editor.text("agent_message_chunk").contains("Found."));
    assert!(editor.updates("notice")[0]["title"].as_str().unwrap().contains("`old` is left out"));

    let first = editor.session.clone();
    let mut editor = editor.with_session(json!({"cwd": yard.work(), "mcpServers": []}));
    editor.run("Go");
    assert_eq!(server.calls(), ["find"]);
    editor.rpc.call("session/close", json!({"sessionId": first}));
    if cfg!(target_os = "linux") {
        assert!(
            fs::read_to_string(format!("/proc/{}/cmdline", server.pids()[0])).unwrap_or_default().is_empty()
        );
    }
    // No tenant stands in the way of another host.
    yard.run(&["run", "--resume", first.as_str().unwrap(), "More"]).ok();
}

#[test]
fn the_models_question_is_a_form_for_an_editor_that_has_those() {
    let options = json!([{"label": "Red", "description": "Warm."}]);
    let questions = json!([{"id": "wall", "header": "Colour", "question": "Which?", "options": options}]);
    let ask = Reply::call("request_user_input", json!({"questions": questions})).id("q");
    let (yard, model) = Yard::serving([Reply::text("Nobody to ask."), ask, Reply::text("Done.")]);
    let mut plain = Editor::open(&yard);
    plain.set_mode("plan");
    plain.run("Go");
    assert!(!model.last_request().offers("request_user_input"));

    let mut editor = Editor::connect(&yard, json!({"elicitation": {"form": {}}}))
        .with_session(json!({"cwd": yard.work()}));
    editor.set_mode("plan");
    editor.say("Go");
    let form = editor.rpc.until("elicitation/create");
    assert_eq!(form["params"]["requestedSchema"]["properties"]["wall"]["oneOf"][0]["const"], "Red");
    editor.rpc.answer(&form, json!({"action": "accept", "content": {"wall": "Red"}}));
    editor.ended();
    assert_eq!(model.last_request().output_json("q"), json!({"answers": {"wall": {"answers": ["Red"]}}}));
}

#[test]
fn the_mode_that_always_asks_reaches_a_child_that_already_lives() {
    let pause = toolyard_testkit::Pause::new();
    let held = pause.clone();
    let reply = move |request: &Request| match (&*request.user_text(), request.outputs().len()) {
        ("Go", 0) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Dig", 0) => Reply::pause(&held).and(Reply::call("update_plan", json!({"plan": []}))),
        ("Dig", 1) => run("touch dug").id("dig"),
        _ => Reply::hang(),
    };
    let (yard, model) = Yard::serving([Reply::from_fn(reply).repeated()]);
    yard.configure("model_info.supports_search_tool = false\n");
    let mut editor = Editor::open(&yard);
    editor.say("Go");
    futures::executor::block_on(model.wait_for_request(2));
    editor.set_mode("ask");
    pause.release();
    assert!(editor.choose("reject_once")["toolCall"]["toolCallId"].as_str().unwrap().ends_with("/dig"));
}

#[test]
fn a_command_that_yields_says_so_and_a_large_files_diff_has_only_what_changes() {
    let wait =
        Reply::call("exec_command", json!({"cmd": "read line; exit 4", "tty": true, "yield_time_ms": 250}));
    let answer = Reply::from_fn(|request: &Request| {
        let id = request.outputs()[0]
            .split("session ID ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap();
        Reply::call("write_stdin", json!({"session_id": id, "chars": "\n", "yield_time_ms": 30_000}))
    });
    let edit =
        run("apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: big\n@@\n-old\n+new\n*** End Patch\nEOF");
    let (yard, _model) = Yard::serving([wait, answer, edit, Reply::text("Done.")]);
    yard.write("big", format!("{0}old\n{0}", "same\n".repeat(30_000)));
    let mut editor = Editor::open(&yard);
    editor.run("Go");
    let ends = editor.updates("tool_call_update");
    assert!(ends[0]["content"].to_string().contains("still runs"), "{}", ends[0]);
    assert!(
        ends[1]["status"] == "failed" && ends[1]["content"].to_string().contains("Exit code 4"),
        "{}",
        ends[1]
    );
    assert_eq!(ends[2]["content"][0]["newText"], format!("{0}new\n{0}", "same\n".repeat(3)));
}
