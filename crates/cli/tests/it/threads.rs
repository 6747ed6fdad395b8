//! `toolyard threads`

use std::fs;

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use crate::support::{Yard, conversation};

fn listed(yard: &Yard, more: &[&str], field: &str) -> Vec<Value> {
    let threads = yard.run(&[&["threads", "list", "--json"], more].concat()).ok().json();
    threads.as_array().unwrap().iter().map(|thread| thread[field].clone()).collect()
}

#[test]
fn the_list_and_last_are_of_this_folder() {
    let (yard, _server) = Yard::serving([Reply::text("Yes.").usage(30, 4).repeated()]);
    yard.run(&["threads", "list"]).ok().says(&["no thread"]);
    ["sub", "empty"].iter().for_each(|name| fs::create_dir(yard.work().join(name)).unwrap());
    let here = yard.run(&["run", "Here\n\u{1b}[2J"]).ok().thread.unwrap();
    yard.run(&["run", "There", "-C", "sub"]).ok();

    assert_eq!(listed(&yard, &[], "id"), [&*here]);
    assert_eq!(listed(&yard, &["-C", "empty/../sub"], "first_prompt"), ["There"]);
    assert_eq!(listed(&yard, &["--all", "-c", "model=any"], "status"), ["completed"; 2]);
    let table = yard.run(&["threads", "list"]).ok().stdout;
    let folder = yard.work().canonicalize().unwrap();
    for part in [&*here, " UTC", "completed", "34 tokens", folder.to_str().unwrap(), "Here"] {
        assert!(table.lines().nth(1).unwrap().contains(part), "no {part} in {table}");
    }
    assert!(table.lines().count() == 2 && !table.contains('\u{1b}'), "{table}");

    assert_eq!(yard.run(&["run", "--resume", "last", "More"]).ok().thread, Some(here));
    yard.run(&["run", "--resume", "last", "More", "-C", "empty"]).refused(2, &["threads list --all"]);
}

#[test]
fn a_fork_has_the_first_turns_and_goes_its_own_way() {
    let (yard, server) = Yard::serving([Reply::text("Yes.").repeated()]);
    let id = yard.run(&["run", "One"]).ok().thread.unwrap();
    yard.run(&["run", "--resume", &id, "Two"]).ok();
    yard.run(&["threads", "fork", &id, "--turns", "3"]).refused(2, &["too few", "--turns"]);

    let copy = yard.run(&["threads", "fork", "last", "--turns", "1"]).ok().stdout;
    yard.run(&["run", "--resume", copy.strip_suffix('\n').unwrap(), "Other"]).ok();
    assert_eq!(conversation(&server.last_request()), ["user: One", "assistant: Yes.", "user: Other"]);
    let original = yard.run(&["threads", "show", &id, "--json"]).ok().json();
    assert_eq!(original["turns"][1]["items"][0], json!({"type": "input", "text": "Two"}));
}

#[tokio::test]
async fn a_running_thread_can_be_read_and_forked_but_not_deleted() {
    let (yard, server) =
        Yard::serving([Reply::call("get_goal", json!({})).id("goal"), Reply::text("Yes."), Reply::hang()]);
    let id = yard.run(&["run", "One"]).ok().thread.unwrap();
    let mut child = yard.command(&["run", "--resume", &id, "Two"]).spawn().unwrap();
    server.wait_for_request(2).await;
    // None of them needs a model, or even a configuration that could run one.
    fs::write(yard.home().join("config.toml"), "model_provider = 7").unwrap();
    let [show, fork, delete] = ["show", "fork", "delete"].map(|command| yard.run(&["threads", command, &id]));
    child.kill().unwrap();
    child.wait().unwrap();

    let shown = show.ok().stdout;
    for part in [
        "unfinished",
        "User:\n  | One\nCall goal, get_goal:\n  | {}\nOutput:\n",
        "Model:\n  | Yes.\n",
        "  | Two\n",
    ] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    delete.refused(1, &["in use"]);
    yard.run(&["threads", "delete", &id]).ok();
    assert_eq!(listed(&yard, &[], "id"), [fork.ok().stdout.trim()]);
}

#[test]
fn a_thread_that_is_not_there_is_bad_usage() {
    let yard = Yard::new();
    for command in ["show", "fork", "delete"] {
        for id in ["last", "nothing", "../config"] {
            yard.run(&["threads", command, id]).refused(2, &["threads list --all"]);
        }
    }
}
