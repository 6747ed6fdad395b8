use serde_json::json;
use toolyard_testkit::{Reply, Request};

use super::editor::Editor;
use crate::support::Yard;

fn shell(id: &str) -> Reply {
    Reply::call("exec_command", json!({"cmd": "sh", "tty": true, "yield_time_ms": 250})).id(id)
}

/// Types into the session that the call `shell` has started.
fn typing(shell: &'static str, id: &'static str) -> Reply {
    Reply::from_fn(move |request: &Request| {
        let output = request.output(shell);
        let session = output.split("session ID ").nth(1).unwrap().split_whitespace().next().unwrap();
        let session: u64 = session.parse().unwrap();
        let arguments =
            json!({"session_id": session, "chars": "touch made; exit\n", "yield_time_ms": 30_000});
        Reply::call("write_stdin", arguments).id(id)
    })
}

#[test]
fn the_plan_mode_changes_nothing_and_outlasts_the_session() {
    let patch = "*** Begin Patch\n*** Add File: made\n+text\n*** End Patch";
    let (yard, model) = Yard::serving([
        shell("old"),
        Reply::text("Started."),
        typing("old", "into_old"),
        shell("new"),
        typing("new", "into_new"),
        Reply::custom_call("apply_patch", patch).id("refused"),
        Reply::text("The plan."),
        Reply::custom_call("apply_patch", patch),
        Reply::text("Made."),
    ]);
    let mut editor = Editor::open(&yard);
    editor.run("Start");
    editor.set_mode("plan");
    editor.run("Plan");
    let request = model.last_request();
    assert!(request.output("into_old").contains("started outside plan mode"));
    assert!(request.output("into_new").contains("Read-only file system"));
    assert!(request.output("refused").contains("in plan mode no file may change"));
    assert!(!yard.work().join("made").exists());
    let (session, _) = (editor.session, editor.rpc.close());

    let mut editor = Editor { session: session.clone(), ..Editor::connect(&yard, json!({})) };
    let resumed = editor.rpc.call("session/resume", json!({"sessionId": session, "cwd": yard.work()}));
    assert_eq!(resumed["modes"]["currentModeId"], "plan");
    editor.set_mode("default");
    editor.run("Do it");
    assert!(yard.work().join("made").exists());
}
