use sha2::{Digest, Sha256};
use toolyard_agent::{Compaction, CompactionError, Compactor, FileStore};
use toolyard_extension_api::{History, ResponseItem, SavedState, async_trait, serde_json};

use crate::*;

#[tokio::test]
async fn only_what_the_model_has_seen_is_overwritten() {
    let project = Project::new(&[("f", "a\nb\n"), ("g", "a\n")]);
    let probe = project.probe();
    refused(&probe, "edit_file", edit("f", "a", "x"), &["have not read"]).await;
    refused(&probe, "write_file", write("f", ""), &["have not read"]).await;

    ok(&probe, "read_file", json!({"path": "f", "limit": 1})).await;
    refused(&probe, "write_file", write("f", ""), &["only a part", "`offset` 2"]).await;
    ok(&probe, "read_file", json!({"path": "./g/../f", "offset": 2})).await;
    ok(&probe, "write_file", write("f", "c\n")).await;
    ok(&probe, "edit_file", edit("f", "c", "d")).await;

    project.write("f", "d\nmine\n");
    refused(&probe, "edit_file", edit("f", "d", "e"), &["has changed since"]).await;
    refused(&probe, "write_file", write("f", ""), &["has changed since"]).await;
    assert_eq!(project.read("f"), "d\nmine\n");

    ok(&probe, "apply_patch", json!("*** Begin Patch\n*** Update File: g\n@@\n-a\n+b\n*** End Patch")).await;
    ok(&probe, "edit_file", edit("g", "b", "c")).await;
    refused(&project.probe(), "edit_file", edit("g", "c", "d"), &["have not read"]).await;
}

#[tokio::test]
async fn version_1_is_read_and_a_newer_one_counts_as_unread() {
    let project = Project::new(&[("f", "a\nb\n")]);
    let probe = project.probe();
    let name = Sha256::digest(format!("local\0{}", project.path("f").display()));
    let key = name[..16].iter().fold("files.known.".to_owned(), |key, byte| format!("{key}{byte:02x}"));
    let saved = probe.thread().context().capabilities().get::<dyn SavedState>().unwrap();
    let mut known: Value = serde_json::from_str(include_str!("../fixtures/known-1.json")).unwrap();
    saved.set(&key, known.clone()).await.unwrap();
    refused(&probe, "write_file", write("f", ""), &["only a part"]).await;
    known["version"] = 2.into();
    saved.set(&key, known).await.unwrap();
    refused(&probe, "write_file", write("f", ""), &["have not read"]).await;
}

struct Forgets;

#[async_trait]
impl Compactor for Forgets {
    async fn compact(&self, _: &Compaction) -> Result<History, CompactionError> {
        Ok(History::from_iter([ResponseItem::user("Summary.")]))
    }
}

#[tokio::test]
async fn a_read_outlasts_a_resume_and_after_a_compaction_allows_only_edits() {
    let (project, logs) = (Project::new(&[("f", "a\n")]), TempDir::new().unwrap());
    let model = model([
        Reply::call("read_file", at("f")),
        Reply::text("Read."),
        Reply::call("write_file", write("f", "b\n")).id("resumed"),
        Reply::text("Written."),
        Reply::call("write_file", write("f", "c\n")).id("write"),
        Reply::call("edit_file", edit("f", "b", "d")),
        Reply::text("Done."),
    ]);
    let agent = || {
        project
            .agent(model.clone())
            .thread_store(FileStore::new(logs.path()))
            .compactor(Forgets)
            .build()
            .unwrap()
    };
    let thread = agent().thread();
    thread.run("Read").await.unwrap();
    let id = thread.id().to_owned();
    thread.close().await.unwrap();

    let thread = agent().resume(&id).await.unwrap();
    thread.run("Write").await.unwrap();
    assert_eq!(model.last_request().output("resumed"), "Replaced f.");
    thread.compact().await.unwrap().unwrap();
    thread.run("Again").await.unwrap();
    assert!(model.last_request().output("write").contains("no longer in your context"));
    assert_eq!(project.read("f"), "d\n");
}

#[tokio::test]
async fn neither_a_patch_nor_a_cut_or_masked_line_counts_as_reading() {
    let (long, secret) = ("x".repeat(5000), format!("K={KEY}\nP=1\n"));
    let files = [
        ("unread", "a\nb\n"),
        ("changed", "a\n"),
        ("read", "a\n"),
        ("from", "a\nb\n"),
        ("long", &long),
        ("env", &secret),
    ];
    let project = Project::new(&files);
    let probe = project.probe();
    for name in ["changed", "read", "long", "env"] {
        ok(&probe, "read_file", at(name)).await;
    }
    project.write("changed", "a\nmine\n");
    for head in ["unread", "changed", "read", "from\n*** Move to: moved"] {
        ok(
            &probe,
            "apply_patch",
            json!(format!("*** Begin Patch\n*** Update File: {head}\n@@\n-a\n+A\n*** End Patch")),
        )
        .await;
    }
    ok(&probe, "apply_patch", json!("*** Begin Patch\n*** Add File: added\n+a\n*** End Patch")).await;
    for name in ["unread", "changed", "moved", "long", "env"] {
        refused(&probe, "write_file", write(name, ""), &["only a part"]).await;
    }
    for name in ["read", "added"] {
        ok(&probe, "write_file", write(name, "")).await;
    }
}

#[tokio::test]
async fn a_write_in_the_same_response_as_the_read_is_blind() {
    let project = Project::new(&[("f", "a\n")]);
    let replace = |id| Reply::call("write_file", write("f", "b\n")).id(id);
    let model = model([
        Reply::call("read_file", at("f")).and(replace("blind")),
        replace("seen"),
        Reply::text("Done."),
    ]);
    project.agent(model.clone()).build().unwrap().thread().run("Go").await.unwrap();
    assert!(model.last_request().output("blind").contains("before you had the result"));
    assert_eq!(model.last_request().output("seen"), "Replaced f.");
}

#[tokio::test]
async fn a_change_of_one_byte_anywhere_in_a_large_file_is_noticed() {
    let text = format!("first\n{}", "line\n".repeat(40_000));
    let project = Project::new(&[("large", &text)]);
    let probe = project.probe();
    ok(&probe, "read_file", at("large")).await;
    for place in [6, (64 << 10) - 1, 64 << 10, text.len() - 1] {
        let mut changed = text.clone().into_bytes();
        changed[place] = b'!';
        project.write("large", changed);
        refused(&probe, "edit_file", edit("large", "first", "second"), &["has changed since"]).await;
    }
    project.write("large", &text);
    ok(&probe, "edit_file", edit("large", "first", "second")).await;
    ok(&probe, "edit_file", edit("large", "second", "third")).await;
}
