use std::process::Command;
use std::sync::mpsc;

use toolyard_extension_api::EventKind;
use toolyard_testkit::{Agent, Reply, ScriptedModel};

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

    let holder = Project::new(&[("turn.diff", diff)]);
    let mut git = Command::new("git");
    git.current_dir(copy.path()).env("GIT_CEILING_DIRECTORIES", copy.path().parent().unwrap());
    let git = git.args(["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]);
    let output = git.arg(holder.path().join("turn.diff")).output().unwrap();
    assert!(output.status.success(), "{}\n{diff}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(copy.files(), project.files());
}
