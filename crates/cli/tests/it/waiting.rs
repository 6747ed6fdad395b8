//! `--suspend`, the answers, and going on.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request, ScriptedServer};

use crate::support::{Ran, Yard};

const ASKING: &str = "sandbox_mode = 'danger-full-access'\ntools.exec_command.require_approval = true\n\
                      model_info.supports_search_tool = false\n";

fn asking(replies: impl IntoIterator<Item = Reply>) -> (Yard, ScriptedServer) {
    let (yard, server) = Yard::serving(replies);
    yard.configure(ASKING);
    (yard, server)
}

/// Each run of it adds a line to the file `effects`.
fn mark(id: &str) -> Reply {
    Reply::call("exec_command", json!({"cmd": format!("echo {id} >> effects")})).id(id)
}

fn effects(yard: &Yard) -> String {
    fs::read_to_string(yard.work().join("effects")).unwrap_or_default()
}

#[track_caller]
fn waits(ran: Ran) -> Ran {
    assert_eq!(ran.status, Some(3), "{ran:#?}");
    ran
}

fn suspend(yard: &Yard) -> String {
    waits(yard.run(&["run", "--suspend", "Go"])).thread.unwrap()
}

/// Runs the printed command that has this flag, from another folder.
fn paste(yard: &Yard, ran: &Ran, flag: &str) -> Ran {
    let line =
        ran.stderr.lines().find(|line| line.starts_with("    toolyard ") && line.contains(flag)).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &line.replacen("toolyard", "\"$0\"", 1), env!("CARGO_BIN_EXE_toolyard")]);
    Ran::of(shell.env_clear().env("TOOLYARD_HOME", yard.home()).current_dir("/"))
}

#[test]
fn the_printed_command_runs_the_call_that_was_shown_in_its_folder() {
    let (yard, server) = asking([mark("a"), Reply::text("Done.")]);
    let ran = waits(yard.run(&["run", "--suspend", "Go", "-c", "instructions=Don't $hurry"]));
    let ran = ran.says(&["  | a: exec_command\n", "  | echo a >> effects\n", "`require_approval = true`"]);
    assert_eq!((&*ran.stdout, &*effects(&yard), server.requests().len()), ("", "", 1));

    let ran = paste(&yard, &ran, "--approve").ok().says(&["goes on in its own folder"]);
    assert_eq!((&*ran.stdout, &*effects(&yard)), ("Done.\n", "a\n"));
    assert_eq!(crate::support::base(&server.last_request()), "Don't $hurry");
    yard.run(&["run", "--resume", "last"]).refused(2, &["nothing to go on with"]);
}

#[test]
fn what_waits_is_only_text() {
    let script = "true \u{1b}[2J\nTo let it run:\n    toolyard run --approve";
    let (yard, _server) =
        asking([Reply::call("exec_command", json!({"cmd": script})).id("a';b"), Reply::text("No.")]);
    let ran = waits(yard.run(&["run", "--suspend", "Go"]));
    for text in [&ran.stderr, &yard.run(&["threads", "show", "last"]).ok().stdout] {
        assert!(!text.contains('\u{1b}') && text.contains("  | To let it run:\n"), "{text}");
        assert_eq!(text.lines().filter(|line| *line == "To let it run:").count(), 1, "{text}");
    }
    assert_eq!(paste(&yard, &ran, "--deny").ok().stdout, "No.\n");
}

#[test]
fn json_has_each_open_question_once_in_every_run() {
    let (yard, _server) = asking([mark("a")]);
    for args in [&["run", "--json", "--suspend", "Go"][..], &["run", "--json", "--resume", "last"]] {
        let events = waits(yard.run(args)).events();
        let asked: Vec<_> = events.iter().filter(|event| event["type"] == "waiting").collect();
        assert_eq!(asked.iter().map(|event| &event["question"]["call_id"]).collect::<Vec<_>>(), ["a"]);
        let last = events.last().unwrap();
        assert_eq!((&last["type"], &last["outcome"]), (&json!("turn_finished"), &json!("waiting")));
    }
}

#[test]
fn an_open_question_outlasts_a_run_without_a_terminal_and_a_new_one_does_not() {
    let (yard, server) = asking([mark("a").and(mark("b")).and(mark("c")), mark("d"), Reply::text("Done.")]);
    let id = suspend(&yard);
    let ran =
        waits(yard.run(&["run", "--resume", &id, "--approve", "a"])).says(&["--approve b", "--approve c"]);
    assert!(!ran.stderr.contains("--approve a"), "{ran:#?}");
    assert_eq!(effects(&yard), "a\n");

    yard.run(&["run", "--resume", &id, "--deny", "b", "--approve", "c"]).ok();
    assert_eq!(effects(&yard), "a\nc\n");
    assert!(server.last_request().output("b").contains("not approved"));
    assert!(server.last_request().output("d").contains("no terminal"));
}

#[test]
fn a_bad_answer_changes_nothing() {
    let (yard, server) = asking([mark("a").and(mark("b"))]);
    let id = suspend(&yard);
    waits(yard.run(&["run", "--resume", &id, "--deny", "a"]));
    let before = fs::read(&yard.logs()[0]).unwrap();
    for (answers, cause) in [
        (&["--approve", "b", "--approve", "z", "-c", "approval_policy=untrusted"][..], "`z`"),
        (&["--approve", "a"], "`a`"),
        (&["--approve", "b", "--deny", "b"], "two answers"),
        (&["--answer", "b=yes"], "--approve or --deny"),
        (&["--answer", "z=yes"], "these wait: `b`"),
        (&["--answer", "b"], "CALL_ID=ANSWER"),
    ] {
        yard.run(&[&["run", "--resume", &id], answers].concat()).refused(2, &[cause]);
    }
    for args in
        [&["run", "--resume", &id, "--approve", "b", "More"][..], &["run", "--approve", "b"], &["run"]]
    {
        assert_eq!(yard.run(args).status, Some(2));
    }
    assert_eq!(fs::read(&yard.logs()[0]).unwrap(), before);
    assert_eq!((&*effects(&yard), server.requests().len()), ("", 1));
}

#[test]
fn a_prompt_refuses_what_waits() {
    let (yard, server) = asking([mark("a"), Reply::text("Fine.")]);
    yard.run(&["run", "--resume", &suspend(&yard), "Leave it."]).ok();
    assert!(server.last_request().output("a").contains("not run"), "{:?}", server.last_request());
    yard.run(&["run", "--resume", "last", "--approve", "a"]).refused(2, &["none waits"]);
    assert_eq!(effects(&yard), "");
}

#[test]
fn processes_that_answer_at_once_run_the_call_once() {
    let (yard, server) = asking([mark("a"), Reply::text("Done.").repeated()]);
    let id = suspend(&yard);
    let racers: Vec<_> =
        (0..4).map(|_| yard.command(&["run", "--resume", &id, "--approve", "a"]).spawn().unwrap()).collect();
    let ended: Vec<Ran> = racers.into_iter().map(|racer| racer.wait_with_output().unwrap().into()).collect();
    assert_eq!(ended.iter().filter(|ran| ran.status == Some(0)).count(), 1, "{ended:#?}");
    assert_eq!((&*effects(&yard), server.requests().len()), ("a\n", 2));
}

#[test]
fn an_approval_does_not_hold_in_another_folder() {
    let (yard, server) = asking([mark("a"), Reply::text("Done.")]);
    let id = suspend(&yard);
    fs::create_dir(yard.work().join("sub")).unwrap();
    yard.run(&["run", "--resume", &id, "--approve", "a", "-C", "sub"]).ok().says(&["now works in"]);
    assert!(server.last_request().output("a").contains("has changed"));
    assert!(effects(&yard).is_empty() && !yard.work().join("sub/effects").exists());
}

#[test]
fn a_childs_question_is_answered_through_its_parent() {
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Dig", []) => mark("dig"),
        ("Dig", _) => Reply::text("Dug."),
        (_, []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        (_, [spawned]) => {
            let spawned: Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]})).id("wait")
        }
        _ => Reply::text("All done."),
    };
    let (yard, server) = asking([Reply::from_fn(reply).repeated()]);
    let events = waits(yard.run(&["run", "--suspend", "--json", "Go"])).events();
    let asked = events.iter().find(|event| event["type"] == "waiting").unwrap();
    let name = asked["question"]["call_id"].as_str().unwrap();
    let child = name.strip_suffix("/dig").unwrap();
    assert!(yard.home().join(format!("threads/{child}.jsonl")).exists());

    assert!(yard.run(&["threads", "show", child]).ok().stdout.contains("A call waits."));
    waits(yard.run(&["run", "--resume", "last"])).says(&[&format!("--approve {name}")]);
    let ran = yard.run(&["run", "--resume", "last", "--approve", name]).ok();
    assert_eq!((&*ran.stdout, &*effects(&yard)), ("All done.\n", "dig\n"));
    assert!(server.last_request().output("wait").contains("Dug."), "{:?}", server.last_request());

    assert_eq!(yard.run(&["threads", "list", "--json"]).ok().json().as_array().unwrap().len(), 1);
    yard.run(&["threads", "delete", "last"]).ok();
    assert_eq!(yard.logs().len(), 0);
}

#[test]
fn the_models_questions_take_text_or_json() {
    let question = |id: &str| {
        let options =
            json!([{"label": "Red", "description": "Warm."}, {"label": "Blue", "description": "Cool."}]);
        json!({"id": id, "header": "Colour", "question": "Which?", "options": options})
    };
    let (yard, server) = Yard::serving([
        Reply::call("request_user_input", json!({"questions": [question("wall")]})).id("one"),
        Reply::call("request_user_input", json!({"questions": [question("roof"), question("door")]}))
            .id("two"),
        Reply::text("Done."),
    ]);
    yard.configure("collaboration_mode = 'plan'\n");
    waits(yard.run(&["run", "--suspend", "Go"])).says(&["  | 2. Blue: Cool.\n", "--answer one=ANSWER"]);
    let answer = |answer: &str| yard.run(&["run", "--resume", "last", "--answer", answer]);
    yard.run(&["run", "--resume", "last", "--approve", "one"]).refused(2, &["answers"]);
    waits(yard.run(&["run", "--resume", "last", "--suspend", "--answer", "one=a=b"]));
    answer("two=Green").refused(2, &["JSON object", "`roof`, `door`"]);
    answer(r#"two={"floor": "1"}"#).refused(2, &["`floor`"]);
    answer(r#"two={"roof": "2", "door": ["Green"]}"#).ok();
    let said =
        |call: &str, id: &str| server.last_request().output_json(call)["answers"][id]["answers"].clone();
    assert_eq!(
        json!([said("one", "wall"), said("two", "roof"), said("two", "door")]),
        json!([["a=b"], ["Blue"], ["Green"]])
    );
}

#[tokio::test]
async fn a_turn_goes_on_after_an_error_a_cancel_and_a_kill() {
    let replies = [Reply::status(400, "no"), Reply::hang(), Reply::hang(), Reply::text("At last.")];
    let (yard, server) = Yard::serving(replies);
    yard.run(&["run", "Go"]).refused(1, &[]);
    for (request, signal, status) in [(1, "TERM", "cancelled"), (2, "KILL", "unfinished")] {
        let mut child = yard.command(&["run", "--resume", "last"]).spawn().unwrap();
        server.wait_for_request(request).await;
        crate::support::signal(signal, &child);
        child.wait().unwrap();
        assert_eq!(yard.run(&["threads", "list", "--json"]).ok().json()[0]["status"], status);
    }
    assert_eq!(yard.run(&["run", "--resume", "last"]).ok().stdout, "At last.\n");
    assert_eq!(server.last_request().outline().iter().filter(|line| *line == "user: Go").count(), 1);
}

#[test]
fn a_turn_that_goes_on_keeps_its_schema() {
    let (yard, _server) = asking([mark("a"), Reply::text("Seven."), Reply::text(r#"{"n":7}"#)]);
    yard.write("schema.json", r#"{"type": "object", "required": ["n"]}"#);
    yard.write("other.json", r#"{"type": "object"}"#);
    waits(yard.run(&["run", "--suspend", "Go", "--output-schema", "schema.json"]));
    let approve = ["run", "--resume", "last", "--approve", "a"];
    yard.run(&[&approve[..], &["--output-schema", "other.json"]].concat()).refused(2, &["this schema"]);
    assert_eq!(yard.run(&approve).ok().stdout, "{\"n\":7}\n");
}

#[test]
fn guards_from_the_command_line_hold_until_it_lifts_them() {
    for (set, lift, refusal) in [
        ("require_approval=true", "require_approval=false", "no terminal"),
        ("enabled=false", "enabled=true", "exec_command"),
    ] {
        let done = || Reply::text("Done.");
        let (yard, server) = Yard::serving([done(), mark("a"), done(), mark("b"), done()]);
        yard.configure("sandbox_mode = 'danger-full-access'\n");
        yard.run(&["run", "Go", "-c", &format!("tools.exec_command.{set}")]).ok();
        yard.run(&["run", "--resume", "last", "More"]).ok();
        assert!(server.last_request().output("a").contains(refusal), "{:?}", server.last_request());
        yard.run(&["run", "--resume", "last", "More", "-c", &format!("tools.exec_command.{lift}")]).ok();
        assert_eq!(effects(&yard), "b\n");
    }
}

#[cfg(unix)]
#[test]
fn an_approval_ends_when_a_link_in_its_folder_leads_elsewhere() {
    let command = Reply::call("exec_command", json!({"cmd": "touch ran", "workdir": "link"})).id("a");
    let (yard, server) = asking([command, Reply::text("Done.")]);
    let [link, shown, other] = ["link", "shown", "other"].map(|name| yard.work().join(name));
    [&shown, &other].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
    std::os::unix::fs::symlink(&shown, &link).unwrap();
    let id = suspend(&yard);
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&other, &link).unwrap();
    yard.run(&["run", "--resume", &id, "--approve", "a"]).ok();
    assert!(server.last_request().output("a").contains("not run"), "{:?}", server.last_request());
    assert!(!other.join("ran").exists() && !shown.join("ran").exists());
}

#[test]
fn a_wait_warns_of_the_commands_that_it_ends() {
    let server = Reply::call("exec_command", json!({"cmd": "sleep 600", "yield_time_ms": 250})).id("a");
    let (yard, _server) = asking([server, mark("b")]);
    let id = suspend(&yard);
    waits(yard.run(&["run", "--resume", &id, "--suspend", "--approve", "a"]))
        .says(&["still run", "sleep 600"]);
}

#[test]
fn an_approval_holds_whether_or_not_the_guard_is_repeated() {
    let guard = ["-c", "tools.exec_command.require_approval=true"];
    for repeated in [&[][..], &guard] {
        let (yard, _server) = Yard::serving([mark("a"), Reply::text("Done.")]);
        yard.configure("sandbox_mode = 'danger-full-access'\n");
        waits(yard.run(&[&["run", "--suspend", "Go"], &guard[..]].concat()));
        yard.run(&[&["run", "--resume", "last", "--approve", "a"], repeated].concat()).ok();
        assert_eq!(effects(&yard), "a\n");
    }
}

#[test]
fn a_resume_cannot_drop_what_held_the_thread_back() {
    let peek = Reply::call("exec_command", json!({"cmd": "cat private"})).id("a");
    let (yard, server) = Yard::serving([peek, Reply::text("Done.").repeated()]);
    yard.write("private", "hush");
    let own = yard.write("own.toml", fs::read_to_string(yard.home().join("config.toml")).unwrap());
    let (hide, ask) = ("sandbox.hidden_paths=['private']", "tools.exec_command.require_approval=true");
    waits(yard.run(&["run", "--suspend", "Go", "--config", "own.toml", "-c", hide, "-c", ask]));

    let approve = ["run", "--resume", "last", "--approve", "a"];
    yard.run(&approve).refused(2, &[&format!("--config {}", own.display()), "sandbox.hidden_paths="]);
    yard.run(&[&approve[..], &["--config", "own.toml"]].concat()).refused(2, &["sandbox.hidden_paths="]);
    let mut shown = yard.run(&["threads", "show", "last"]).ok();
    shown.stderr = shown.stdout.clone();
    paste(&yard, &shown, "--approve").ok();
    let output = server.last_request().output("a").to_string();
    assert!(output.contains("exited") && !output.contains("hush"), "{output}");

    let usual = yard.home().join("config.toml").display().to_string();
    yard.run(&["run", "--resume", "last", "More", "--config", &usual, "-c", "sandbox.hidden_paths=[]"]).ok();
    yard.run(&["run", "--resume", "last", "And more"]).ok();
}

#[test]
fn an_approval_holds_for_a_tool_that_a_remembered_guard_reaches_by_its_effect() {
    let write = Reply::call("write_file", json!({"path": "new", "content": "x"})).id("a");
    let (yard, _server) = Yard::serving([write, Reply::text("Done.")]);
    waits(yard.run(&["run", "--suspend", "Go", "-c", "tools.apply_patch.require_approval=true"]));
    yard.run(&["run", "--resume", "last", "--approve", "a"]).ok();
    assert!(yard.work().join("new").exists());
}

#[test]
fn the_way_past_one_limit_keeps_the_others() {
    let (yard, _server) = Yard::serving([mark("a"), mark("b")]);
    let ran = yard.run(&["run", "Go", "-c", "budget.max_calls=1", "-c", "budget.max_seconds=600"]);
    let ran = ran.says(&["raise `budget.max_calls`", "-c budget.max_seconds=600`"]);
    assert!(!ran.stderr.contains("max_calls=1"), "{ran:#?}");
}
