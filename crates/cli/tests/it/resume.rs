use std::fs;

use serde_json::json;
use toolyard_testkit::{Reply, ScriptedServer};

use crate::support::{CLOCK, Ran, Yard, conversation};

fn chatting() -> (Yard, ScriptedServer) {
    Yard::serving([Reply::text("Yes.").repeated()])
}

/// Runs a turn on a new thread, and gives its id.
fn start(yard: &Yard, prompt: &str) -> String {
    yard.run(&["run", prompt]).ok().thread.unwrap()
}

#[test]
fn a_thread_goes_on_by_the_id_that_was_shown() {
    let (yard, server) = chatting();
    let (id, other) = (start(&yard, "One"), start(&yard, "Other"));
    assert_ne!(id, other);
    let ran = yard.run(&["run", "--resume", &id, "Two"]).ok();
    assert_eq!((ran.thread.as_ref(), &*ran.stdout, &*ran.stderr), (Some(&id), "Yes.\n", ""));
    assert_eq!(conversation(&server.last_request()), ["user: One", "assistant: Yes.", "user: Two"]);
    assert_eq!(server.last_request().body()["instructions"], server.request(0).body()["instructions"]);
    assert_eq!(yard.logs().len(), 2);
}

#[test]
fn last_is_the_thread_that_was_written_last() {
    let (yard, _server) = chatting();
    let resume =
        |id: &str| yard.run(&["run", "--json", "--resume", id, "More"]).ok().events()[0]["thread_id"].clone();
    let (first, second) = (start(&yard, "One"), start(&yard, "Other"));
    assert_eq!(resume("last"), second);
    assert_eq!(resume(&first), first);
    assert_eq!(resume("last"), first);
}

#[test]
fn a_thread_goes_on_at_another_provider() {
    let thought =
        Reply::reasoning("A private thought.").and(Reply::call("clock.curr_time", json!({})).id("time"));
    let (yard, first) = Yard::serving([thought, Reply::text("Late.")]);
    yard.run(&["run", "Time?", "-c", CLOCK]).ok();

    let second = ScriptedServer::messages([Reply::text("Still late.")]).unwrap();
    let other = format!("model_providers.other={{base_url='{}', wire_api='messages'}}", second.base_url());
    let ran =
        yard.run(&["run", "--resume", "last", "Now?", "--provider", "other", "-c", &other, "-c", CLOCK]);
    assert_eq!(ran.ok().stdout, "Still late.\n");
    assert_eq!(second.request(0).output("time"), first.request(1).output("time"));
    assert!(!second.request(0).body().to_string().contains("private thought"));
}

#[test]
fn a_goal_belongs_to_the_resumed_thread() {
    let (yard, server) = Yard::serving([
        Reply::call("create_goal", json!({"objective": "Ship it"})),
        Reply::text("Set."),
        Reply::call("get_goal", json!({})).id("goal"),
        Reply::text("Read."),
    ]);
    start(&yard, "One");
    yard.run(&["run", "--resume", "last", "Two"]).ok();
    assert!(server.last_request().output("goal").contains("Ship it"));
}

#[test]
fn only_a_turn_of_run_leaves_a_log() {
    let (yard, _server) = chatting();
    for args in [&["demo"][..], &["tools"], &["call", "get_goal"], &["search", "time"]] {
        assert_eq!(yard.run(args).ok().thread, None);
    }
    yard.run(&["run", " "]).refused(2, &["empty"]);
    assert!(!yard.home().join("threads").exists());
}

#[test]
fn a_thread_that_is_not_there_is_bad_usage() {
    let (yard, server) = chatting();
    yard.run(&["run", "--resume", "last", "Hi"]).refused(2, &["no thread", "threads"]);
    for id in ["nothing", "../config.toml", ""] {
        yard.run(&["run", "--resume", id, "Hi"]).refused(2, &[id]);
    }
    assert_eq!((server.connections(), yard.logs().len()), (0, 0));
}

#[test]
fn a_torn_last_line_is_dropped_with_one_warning() {
    let (yard, server) = chatting();
    start(&yard, "One");
    let log = &yard.logs()[0];
    let tear = || fs::write(log, fs::read_to_string(log).unwrap() + r#"{"type":"ite"#).unwrap();

    tear();
    let ran = yard.run(&["run", "--resume", "last", "Two"]).ok().says(&["warning: ", "partly written"]);
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:#?}");
    assert_eq!(conversation(&server.last_request()), ["user: One", "assistant: Yes.", "user: Two"]);
    assert_eq!(yard.run(&["run", "--resume", "last", "Three"]).ok().stderr, "");

    tear();
    let events = yard.run(&["run", "--json", "--resume", "last", "Four"]).ok().events();
    assert_eq!(events.iter().filter(|event| event["type"] == "diagnostic").count(), 1);
}

#[test]
fn a_damaged_or_newer_log_is_refused_and_left_as_it_was() {
    let (yard, server) = chatting();
    let id = start(&yard, "One");
    let log = &yard.logs()[0];
    let sound = fs::read_to_string(log).unwrap();
    let spoilt = [
        (sound.replacen('\n', "\nnot JSON\n", 1), "line 2"),
        (sound.replacen(r#""version":2"#, r#""version":99"#, 1), "99"),
    ];
    for (text, cause) in spoilt {
        fs::write(log, &text).unwrap();
        yard.run(&["run", "--resume", &id, "Two"]).refused(1, &[&id, cause]);
        assert_eq!(fs::read_to_string(log).unwrap(), text);
    }
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_thread_that_is_running_cannot_be_resumed() {
    let (yard, server) = Yard::serving([Reply::hang()]);
    let mut child = yard.command(&["run", "One"]).spawn().unwrap();
    server.wait_for_request(0).await;
    let before = fs::read(&yard.logs()[0]).unwrap();
    let second = yard.run(&["run", "--resume", "last", "Two"]);
    child.kill().unwrap();
    // The id was shown before the request, so a killed run has told it.
    let id = Ran::from(child.wait_with_output().unwrap()).thread.unwrap();
    second.refused(1, &[&id, "another"]);
    assert_eq!(fs::read(&yard.logs()[0]).unwrap(), before);
}

#[test]
fn a_log_that_cannot_be_written_stops_the_turn_before_its_request() {
    let (yard, server) = chatting();
    fs::write(yard.home().join("threads"), "a file").unwrap();
    yard.run(&["run", "Hi"]).refused(1, &["threads"]);
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_relative_home_does_not_follow_the_working_directory() {
    let (yard, elsewhere) = (Yard::new(), tempfile::tempdir().unwrap());
    yard.script(json!([{"items": [{"text": "Yes."}]}]));
    let args = ["run", "--script", "script.json", "Hi", "-C", elsewhere.path().to_str().unwrap()];
    Ran::of(yard.command(&args).env("TOOLYARD_HOME", "state")).ok();
    assert_eq!(fs::read_dir(yard.work().join("state/threads")).unwrap().count(), 1);
}

#[test]
fn a_thread_keeps_its_stricter_limits_until_a_resume_names_others() {
    for (loose, strict, said) in [
        ("sandbox_mode='workspace-write'", "sandbox_mode=read-only", "write only in a /tmp"),
        (
            "sandbox_workspace_write.network_access=true",
            "sandbox_workspace_write.network_access=false",
            "not use the",
        ),
        ("approval_policy='on-request'", "approval_policy=never", "refused"),
    ] {
        let (yard, server) = chatting();
        yard.configure(&format!("{loose}\n"));
        let is_strict = || {
            let items = server.last_request().body()["input"].as_array().unwrap().clone();
            items
                .iter()
                .map(ToString::to_string)
                .rfind(|item| item.contains("<situation>"))
                .unwrap()
                .contains(said)
        };
        let notes = |args: &[&str]| {
            let ran = yard.run(&[&["run", "--resume", "last", "More"], args].concat()).ok();
            ran.stderr.lines().filter(|line| line.contains(&format!("keeps its stricter `{strict}`"))).count()
        };
        yard.run(&["run", "One", "-c", strict]).ok();
        assert_eq!((notes(&[]), is_strict()), (1, true), "{strict}");
        assert_eq!((notes(&["-c", loose]), is_strict()), (0, false), "{strict}");
        assert_eq!((notes(&[]), is_strict()), (0, false), "{strict}");
    }
}

#[test]
fn a_thread_that_had_no_sandbox_gets_the_configured_one() {
    let (yard, _server) = chatting();
    yard.run(&["run", "One", "-c", "sandbox_mode=danger-full-access"]).ok();
    yard.run(&["run", "--resume", "last", "Two"]).ok();
    let listed = yard.run(&["threads", "list", "--json"]).ok().json();
    assert_eq!(listed[0]["restrictions"]["sandbox_mode"], "workspace-write");
}

#[test]
fn a_prompt_works_here_and_going_on_needs_the_threads_folder() {
    let (yard, _server) = Yard::serving([Reply::status(400, "no"), Reply::text("Yes.")]);
    fs::create_dir(yard.work().join("sub")).unwrap();
    let id = yard.run(&["run", "One", "-C", "sub"]).thread.unwrap();
    fs::remove_dir(yard.work().join("sub")).unwrap();
    yard.run(&["run", "--resume", &id]).refused(2, &["sub is gone", "-C"]);
    yard.run(&["run", "--resume", &id, "Two"]).ok().says(&["sub, and now works in"]);
    assert_eq!(yard.run(&["threads", "list", "--json"]).ok().json()[0]["id"], id);
}
