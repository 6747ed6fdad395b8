//! Approvals and questions, through a pseudo-terminal.

use serde_json::json;
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::{Reply, Request};

use crate::pty::{QUESTION, Session, escalated};
use crate::support::Yard;

#[test]
fn parallel_calls_are_asked_about_one_at_a_time_after_a_piped_prompt() {
    let (yard, _server) =
        Yard::serving([escalated("touch one").and(escalated("touch two")), Reply::text("Done.")]);
    let mut session = Session::start(&yard, r#"echo Go | "$0" run -"#);
    // The spare yes was typed before the second question, so it must not answer it.
    let first = session.answer(QUESTION, "Y\ny\n");
    session.answer(QUESTION, "\n");
    assert_eq!(session.status(), Some(0));
    let files = ["one", "two"];
    let allowed = files.map(|file| first.contains(&format!("  | touch {file}\nAllow?")));
    assert_ne!(allowed[0], allowed[1], "{first}");
    assert_eq!(files.map(|file| yard.work().join(file).exists()), allowed);
}

#[test]
fn a_run_with_piped_input_still_asks_at_the_terminal() {
    let (yard, server) = Yard::serving([escalated("touch one"), Reply::text("Done.")]);
    let mut session = Session::start(&yard, r#"echo n | "$0" run Go"#);
    session.answer(QUESTION, "y\n");
    assert_eq!(session.status(), Some(0));
    assert!(yard.work().join("one").exists() && server.request(0).user_text().contains("```\nn\n```"));
}

#[test]
fn a_command_is_shown_whole_and_cannot_fake_the_question() {
    let command = format!("true \x1b[2K\r\u{200b}\nAllow? forged\n{}END", "x".repeat(76 * 50));
    let (yard, _server) = Yard::serving([escalated(&command), Reply::text("Done.")]);
    let mut session = Session::start(&yard, r#"exec "$0" run Go"#);
    session.until("Approval needed");
    let shown = session.answer(QUESTION, "maybe\n");
    session.answer(QUESTION, "\x04");
    assert_eq!(session.status(), Some(0));
    assert!(shown.contains("  | true \\u{1b}[2K\\r\\u{200b}\n  | Allow? forged\n"), "{shown}");
    assert_eq!(shown.matches(&"x".repeat(76)).count(), 50);
    assert!(shown.contains("\n  + END\nThis request has "), "{shown}");
    assert!(shown.lines().all(|line| line.len() <= 80), "{shown}");
}

#[test]
fn ctrl_c_at_the_question_cancels_the_turn() {
    let (yard, server) = Yard::serving([escalated("touch one")]);
    let mut session = Session::start(&yard, r#"exec "$0" run Go"#);
    session.answer(QUESTION, "\x03");
    assert_eq!(session.status(), Some(130));
    assert_eq!((yard.work().join("one").exists(), server.requests().len()), (false, 1));
}

#[test]
fn call_asks_about_a_patch_and_shows_its_diff() {
    let yard = Yard::with_config("approval_policy = 'untrusted'");
    let old = yard.write("old", "text\n");
    yard.write("kept", "one\ntwo\n");
    let changes =
        "*** Add File: new\n+\x1b[2Ktext\n*** Delete File: old\n*** Update File: kept\n@@\n one\n-two\n+2\n";
    yard.write("patch", format!("*** Begin Patch\n{changes}*** End Patch\n"));
    let mut session = Session::start(&yard, r#"exec "$0" call apply_patch - < patch"#);
    let shown = session.answer(QUESTION, "yes\n");
    assert_eq!(session.status(), Some(0));
    assert!(
        ["| create /", "/new\n", "| delete /", "/old\n"].iter().all(|part| shown.contains(part)),
        "{shown}"
    );
    assert!(shown.contains("/new\n  | @@ -0,0 +1 @@\n  | +\\u{1b}[2Ktext\n"), "{shown}");
    assert!(shown.contains("/kept\n  | @@ -1,2 +1,2 @@\n  |  one\n  | -two\n  | +2\n"), "{shown}");
    assert!(!old.exists());
}

#[test]
fn the_models_questions_take_a_number_or_words() {
    let options =
        json!([{"label": "Red", "description": "Warm."}, {"label": "Blue", "description": "Cool."}]);
    let question = |id| json!({"id": id, "header": "Colour", "question": "Which?", "options": options});
    let ask = Reply::call("request_user_input", json!({"questions": [question("wall"), question("door")]}));
    let (yard, server) = Yard::serving([ask.id("ask"), Reply::text("Done.")]);
    let mut session = Session::start(&yard, r#"exec "$0" run Go -c collaboration_mode=plan"#);
    assert!(session.answer("to skip: ", "2\n").contains("  | 2. Blue: Cool.\n"));
    session.answer("to skip: ", "Green\n");
    assert_eq!(session.status(), Some(0));
    assert_eq!(
        server.request(1).output_json("ask"),
        json!({"answers": {"wall": {"answers": ["Blue"]}, "door": {"answers": ["Green"]}}})
    );
}

#[test]
fn without_a_terminal_approval_is_refused_and_no_question_is_offered() {
    let (yard, server) = Yard::serving([escalated("touch one").id("touch"), Reply::text("Done.")]);
    yard.run_with_input(&["run", "Go", "-c", "features.default_mode_request_user_input=true"], "").ok();
    assert!(!server.request(0).offers("request_user_input"));
    assert!(server.request(1).output("touch").contains("no terminal"));
    assert!(!yard.work().join("one").exists());
}

#[test]
fn an_mcp_call_is_shown_with_its_arguments_and_runs_only_if_allowed() {
    let server = ScriptedMcp::http(json!({"tools": ["refund"]}));
    let url = server.url();
    let yard = Yard::with_config(format!(
        "[mcp_servers.shop]\nurl = '{url}'\ntools.refund.approval_mode = 'prompt'"
    ));
    for (answer, status, calls) in [("n\n", 1, 0), ("y\n", 0, 1)] {
        let mut session = Session::start(&yard, r#"exec "$0" call mcp__shop.refund '{"order":42}'"#);
        let shown = session.answer(QUESTION, answer);
        assert!(shown.contains("  | mcp__shop.refund\n  | {\"order\":42}\n"), "{shown}");
        assert_eq!((session.status(), server.calls().len()), (Some(status), calls));
    }
}

#[test]
fn a_childs_request_says_who_asks() {
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Go", []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Go", [spawned]) => {
            let spawned: serde_json::Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]}))
        }
        ("Dig", []) => escalated("touch dug"),
        _ => Reply::text("Done."),
    };
    let (yard, _server) = Yard::serving([Reply::from_fn(reply).repeated()]);
    let mut session = Session::start(&yard, r#""$0" run Go -c model_info.supports_search_tool=false"#);
    let shown = session.answer(QUESTION, "y\n");
    assert!(shown.contains("From another agent:\n  | subagent "), "{shown}");
    assert_eq!(session.status(), Some(0));
    assert!(yard.work().join("dug").exists());
}

#[test]
fn a_question_that_was_left_open_is_asked_at_the_terminal() {
    let call = Reply::call("exec_command", json!({"cmd": "touch one"}));
    let (yard, _server) = Yard::serving([call, Reply::text("Done.")]);
    yard.configure("sandbox_mode = 'danger-full-access'\ntools.exec_command.require_approval = true\n");
    assert_eq!(Session::start(&yard, r#"exec "$0" run --suspend Go"#).status(), Some(3));
    let mut session = Session::start(&yard, r#"exec "$0" run --resume last"#);
    assert!(session.answer(QUESTION, "y\n").contains("touch one"));
    assert_eq!(session.status(), Some(0));
    assert!(yard.work().join("one").exists());
}
