use std::process::Command;
use std::sync::mpsc;

use toolyard_agent::Turn;
use toolyard_extension_api::{EventKind, ModelErrorKind, NoArguments, ToolRules, TurnOutcome, json, tool_fn};
use toolyard_testkit::{Agent, Pause, Reply, ScriptedModel};

use crate::{Project, wrap};

/// Runs each list of patches as a turn of one thread, and gives every diff event.
async fn diffs(project: &Project, turns: &[&[&str]]) -> Vec<String> {
    let replies = turns.iter().flat_map(|bodies| {
        bodies.iter().map(|body| Reply::custom_call("apply_patch", wrap(body))).chain([Reply::text("Done.")])
    });
    let agent = project.equip(Agent::builder(ScriptedModel::new(replies))).build().unwrap();
    let (send, events) = mpsc::channel();
    let options = agent.thread_options().on_event(move |event| {
        if let EventKind::TurnDiff(turn) = &event.kind {
            send.send(turn.diff.clone()).unwrap();
        }
    });
    let thread = options.start();
    for _ in turns {
        thread.run("Go").await.unwrap();
    }
    events.try_iter().collect()
}

#[tokio::test]
async fn the_diff_starts_from_the_files_before_the_turn() {
    let project = Project::new(&[("f", "1\n")]);
    let change = |old, new| format!("*** Update File: f\n-{old}\n+{new}");
    let diff = |old, new| format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-{old}\n+{new}\n");
    let turns: [&[&str]; 2] =
        [&[&change(1, 2), &change(9, 9), &change(2, 3)], &[&change(3, 4), &change(4, 3)]];
    assert_eq!(diffs(&project, &turns).await, [diff(1, 2), diff(1, 3), diff(3, 4), String::new()]);
}

#[tokio::test]
async fn git_applies_the_diff() {
    let files = [
        ("crlf", "\u{feff}a\r\nb\rc\r\n"),
        ("no newline", "a\nb"),
        ("moved", "1\n2\n"),
        ("ré \"named\"", "same\n"),
        ("gone", "x\n"),
        ("empty", ""),
        ("over", "o\n"),
        ("onto", "t\n"),
    ];
    let (project, copy) = (Project::new(&files), Project::new(&files));
    project.write("binary", b"\xff");
    let patches = [
        "*** Update File: crlf\n-a\n+z\n*** Update File: no newline\n+c\n*** Update File: moved\n*** Move to: mid",
        "*** Update File: mid\n*** Move to: d/end\n-2\n+3\n*** Update File: ré \"named\"\n*** Move to: new name",
        "*** Delete File: gone\n*** Delete File: empty\n*** Delete File: binary\n*** Add File: an empty one",
        "*** Add File: d/a\\b\n+n\n*** Delete File: onto\n*** Update File: over\n*** Move to: onto",
    ];
    let diffs = diffs(&project, &[&patches]).await;
    assert_eq!(diffs.len(), patches.len());
    let diff = diffs.last().unwrap();
    assert!(diff.contains("rename from moved\nrename to d/end\n"), "{diff}");
    assert!(diff.starts_with("Binary files a/binary and /dev/null differ\n"), "{diff}");

    git_apply(&copy, diff);
    assert_eq!(copy.files(), project.files());
}

fn git_apply(copy: &Project, diff: &str) {
    let holder = Project::new(&[("turn.diff", diff)]);
    let mut git = Command::new("git");
    git.current_dir(copy.path()).env("GIT_CEILING_DIRECTORIES", copy.path().parent().unwrap());
    let git = git.args(["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]);
    let output = git.arg(holder.path().join("turn.diff")).output().unwrap();
    assert!(output.status.success(), "{}\n{diff}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn a_change_in_another_encoding_can_be_read_and_never_spoils_the_diff() {
    let (project, copy) = (Project::new(&[]), Project::new(&[]));
    let wide: Vec<_> = "\u{feff}é\r\nold\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(_, &[u8]); 4] =
        [("far", b"\xe9\n1\nold\n2\n"), ("near", b"\xe9\nold\n"), ("wide", &wide), ("cr", b"1\rold\r")];
    let mut patch = String::new();
    for (name, bytes) in files {
        project.write(name, bytes);
        copy.write(name, bytes);
        patch += &format!("*** Update File: {name}\n-old\n+new\n");
    }
    let diff = diffs(&project, &[&[&patch]]).await.remove(0);
    let comment = |name, line| {
        format!("Binary files a/{name} and b/{name} differ\n# @@ -1,2 +1,2 @@\n#  {line}\n# -old\n# +new\n")
    };
    assert!(diff.starts_with(&(comment("near", '\u{fffd}') + &comment("wide", 'é'))), "{diff}");
    git_apply(&copy, &diff);
    assert_eq!(
        [&copy.files()["far"], &copy.files()["cr"]],
        [&project.files()["far"], &project.files()["cr"]]
    );
}

fn add_file(number: usize, lines: usize) -> Reply {
    Reply::custom_call(
        "apply_patch",
        wrap(&format!("*** Add File: {number}\n{}", "+0123456789\n".repeat(lines))),
    )
}

/// The diffs of a turn, and how it stopped.
async fn follow(mut turn: Turn) -> (Vec<String>, TurnOutcome) {
    let mut diffs = Vec::new();
    loop {
        match turn.next_event().await.unwrap().kind {
            EventKind::TurnDiff(turn) => diffs.push(turn.diff),
            EventKind::TurnFinished(finished) => return (diffs, finished.outcome),
            _ => {}
        }
    }
}

fn files_in(diffs: &[String]) -> usize {
    diffs.last().unwrap().matches("diff --git").count()
}

#[tokio::test]
async fn diffs_stay_in_proportion_to_the_patches() {
    let project = Project::new(&[]);
    let replies = (0..100).map(|number| add_file(number, 1000)).chain([Reply::text("Done.")]);
    let agent = project.equip(Agent::builder(ScriptedModel::new(replies))).build().unwrap();
    let (diffs, _) = follow(agent.thread().start("Go")).await;
    let sent: usize = diffs.iter().map(String::len).sum();
    assert!(diffs.len() > 5 && sent < 5 * 100 * 12_000, "{} diffs of {sent} bytes", diffs.len());
    assert_eq!(files_in(&diffs), 100);
}

#[tokio::test]
async fn the_last_diff_is_sent_however_the_turn_stops() {
    let pause = Pause::new();
    for (last, outcome) in [
        (Reply::text("Done."), TurnOutcome::Completed),
        (Reply::refuse(ModelErrorKind::Quota, "No credit."), TurnOutcome::Failed),
        (Reply::pause(&pause), TurnOutcome::Cancelled),
        (Reply::call("pay", json!({})), TurnOutcome::Waiting),
    ] {
        let project = Project::new(&[]);
        let model = ScriptedModel::new([add_file(0, 5000), add_file(1, 1), add_file(2, 1), last]);
        let pay = tool_fn("pay", "Pays.", |_: NoArguments, _| async { Ok("Paid.") });
        let rules = ToolRules::new().require_approval("pay", "It costs money.");
        let thread = project
            .equip(Agent::builder(model))
            .tool(pay)
            .policy(rules)
            .wait_for_answers()
            .build()
            .unwrap()
            .thread();
        let turn = thread.start("Go");
        let cancellation = turn.cancellation();
        let cancel = async {
            if outcome == TurnOutcome::Cancelled {
                pause.reached().await;
                cancellation.cancel();
            }
        };
        let ((diffs, stopped), ()) = tokio::join!(follow(turn), cancel);
        assert_eq!((diffs.len(), files_in(&diffs), stopped), (2, 3, outcome));
    }
}

#[tokio::test]
async fn a_turn_that_goes_on_keeps_its_earlier_patches_in_the_diff() {
    let project = Project::new(&[]);
    let (fail, done) = (|| Reply::refuse(ModelErrorKind::Quota, "No credit."), || Reply::text("Done."));
    let model = ScriptedModel::new([add_file(0, 1), fail(), add_file(1, 1), fail(), add_file(2, 1), done()]);
    let thread = project.equip(Agent::builder(model)).build().unwrap().thread();
    assert_eq!(files_in(&follow(thread.start("Go")).await.0), 1);
    assert_eq!(files_in(&follow(thread.go_on()).await.0), 2);
    assert_eq!(files_in(&follow(thread.start("Something else")).await.0), 1);
}
