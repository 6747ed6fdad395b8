//! What the model is sent, for files as people keep them.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod project;
mod unfit;

use project::Project;
use toolyard_instructions::InstructionFiles;
use toolyard_testkit::Reply;

#[tokio::test]
async fn the_users_file_comes_first_and_then_the_projects_from_the_root_down() {
    let project = Project::new();
    project.write("AGENTS.md", "above the repository");
    project.write("user.md", "the user's");
    project.write("repo/AGENTS.md", "the root's");
    project.write("repo/CLAUDE.md", "passed over");
    project.write("repo/a/CLAUDE.md", "the middle's");
    project.write("repo/a/b/AGENTS.md", "the nearest");
    project.write("repo/a/b/c/AGENTS.md", "below");
    let files = InstructionFiles::new().user_file(project.path("user.md"));
    assert_eq!(project.ask(files).await.texts, ["the user's", "the root's", "the middle's", "the nearest"]);

    std::fs::remove_dir(project.path("repo/.git")).unwrap();
    assert_eq!(project.ask(InstructionFiles::new()).await.texts, ["the nearest"]);
    assert!(project.ask(InstructionFiles::new().max_bytes(0)).await.texts.is_empty());
}

#[tokio::test]
async fn a_file_that_points_to_its_twin_adds_nothing() {
    let project = Project::new();
    project.write("repo/AGENTS.md", "once");
    project.write("repo/CLAUDE.md", "@AGENTS.md\n");
    project.write("repo/a/CLAUDE.md", "\u{feff}@../AGENTS.md\r\n");
    project.link("repo/a/b/AGENTS.md", "../../AGENTS.md");
    let seen = project.ask(InstructionFiles::new().user_file(project.path("missing.md"))).await;
    assert_eq!((seen.texts, seen.warnings), (vec!["once".to_owned()], vec![]));
}

#[tokio::test]
async fn any_encoding_reads_as_a_clean_file() {
    let project = Project::new();
    project.write("repo/AGENTS.md", "\u{feff}Zoë's café\r\nopens.\r\n");
    let wide: Vec<_> = "\u{feff}Zoë's café\r\nopens.".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("repo/a/AGENTS.md", wide);
    project.write("repo/a/b/AGENTS.md", b"Zo\xeb's caf\xe9\ropens.");
    assert_eq!(project.ask(InstructionFiles::new()).await.texts, ["Zoë's café\nopens."; 3]);
}

#[tokio::test]
async fn files_are_said_again_only_when_changed_and_outlive_a_compaction() {
    let project = Project::new();
    project.write("repo/AGENTS.md", "first");
    let (thread, model) = project.thread(InstructionFiles::new(), Reply::text("Done."));
    let said = || project::briefings(&model.last_request());
    thread.run("One").await.unwrap();
    assert!(model.last_request().outline()[0].starts_with("developer: <briefing>"));
    thread.run("Two").await.unwrap();
    assert_eq!(said().len(), 1);

    let before = model.last_request().items();
    project.write("repo/AGENTS.md", "second");
    thread.run("Three").await.unwrap();
    assert!(model.last_request().items().starts_with(&before));
    assert_eq!(said().iter().map(|text| project::texts(text)).collect::<Vec<_>>(), [["first"], ["second"]]);

    thread.compact().await.unwrap().unwrap();
    thread.run("Four").await.unwrap();
    assert_eq!(said().iter().map(|text| project::texts(text)).collect::<Vec<_>>(), [["second"]]);

    std::fs::remove_file(project.path("repo/AGENTS.md")).unwrap();
    thread.run("Five").await.unwrap();
    assert!(said()[1].contains("no longer holds"));
    assert_eq!(model.last_request().prompt().instructions, None);
}
