use toolyard_memories::Memories;
use toolyard_testkit::json;

use crate::{ADD, ask, folder, probe, refused};

#[tokio::test]
async fn no_path_leaves_the_folder() {
    let top = folder(&[("outside.md", "private"), ("in/a/b.md", "note"), ("in/.git/config", "private")]);
    let probe = probe(Memories::new(top.path().join("in")));
    let absolute = top.path().join("outside.md");
    for path in ["../outside.md", "a/../../outside.md", absolute.to_str().unwrap()] {
        refused(&probe, "memories.read", json!({"path": path}), "must be relative").await;
        refused(&probe, "memories.list", json!({"path": path}), "must be relative").await;
        refused(&probe, "memories.search", json!({"path": path, "queries": ["p"]}), "must be relative").await;
        refused(&probe, ADD, json!({"filename": path, "note": "x"}), "filename must be").await;
    }
    refused(&probe, "memories.read", json!({"path": ".git/config"}), "is hidden").await;
    assert_eq!(ask(&probe, "memories.search", json!({"queries": ["private"]})).await["matches"], json!([]));
}

#[cfg(unix)]
#[tokio::test]
async fn links_and_fifos_are_never_opened() {
    use std::os::unix::fs::symlink;

    let (outside, inside) = (folder(&[("key", "private")]), folder(&[]));
    symlink(outside.path(), inside.path().join("folder")).unwrap();
    symlink(outside.path().join("key"), inside.path().join("file")).unwrap();
    symlink(outside.path().join("new"), inside.path().join(crate::NAME)).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(inside.path().join("fifo")).status().unwrap().success());

    let probe = probe(Memories::new(inside.path()));
    for path in ["folder/key", "folder/", "file", "fifo"] {
        refused(&probe, "memories.read", json!({"path": path}), "symbolic link or a special file").await;
    }
    assert_eq!(ask(&probe, "memories.list", json!({})).await["entries"], json!([]));
    assert_eq!(ask(&probe, "memories.search", json!({"queries": ["private"]})).await["matches"], json!([]));
    refused(&probe, ADD, json!({"filename": crate::NAME, "note": "x"}), "already exists").await;
    assert!(!outside.path().join("new").exists());
}

#[tokio::test]
async fn limits_are_named() {
    let notes = folder(&[("big", "xxxxx"), ("small", "x")]);
    let small = probe(Memories::new(notes.path()).max_file_bytes(4).max_note_bytes(2));
    refused(&small, "memories.read", json!({"path": "big"}), "limit of 4 bytes").await;
    refused(&small, ADD, json!({"filename": crate::NAME, "note": "xxx"}), "limit of 2").await;
    let found = ask(&small, "memories.search", json!({"queries": ["x"]})).await;
    assert_eq!(found["matches"][0]["path"], "small");
    assert_eq!(found["skipped"], json!(["path 'big' is over the limit of 4 bytes"]));
    let few = probe(Memories::new(notes.path()).max_entries(1));
    refused(&few, "memories.list", json!({}), "limit of 1 entries").await;
}

#[tokio::test]
async fn files_that_cannot_be_used_name_the_cause() {
    let notes = folder(&[]);
    let image = notes.path().join("a.md");
    std::fs::write(&image, b"\x89PNG\0").unwrap();
    refused(&probe(Memories::new(notes.path())), "memories.read", json!({"path": "a.md"}), "it is not text")
        .await;
    let not_a_folder = probe(Memories::new(image));
    refused(&not_a_folder, ADD, json!({"filename": crate::NAME, "note": "x"}), "cannot be written").await;
}
