//! What is kept on disk.

use std::fs;
use std::path::Path;

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::*;
use toolyard_testkit::Probe;

use super::{find, start, teach};

const FIXTURE: &str = include_str!("../../fixtures/learned-v1.json");

fn stored(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("learned.json")).unwrap()).unwrap()
}

fn warnings(probe: &Probe) -> Vec<String> {
    let warning = |event: Event| match event.kind {
        EventKind::Diagnostic(diagnostic) => Some(diagnostic.message),
        _ => None,
    };
    probe.events().into_iter().filter_map(warning).collect()
}

#[tokio::test]
async fn version_1_is_read() {
    for text in [FIXTURE.to_owned(), format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n"))] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("learned.json"), text).unwrap();
        assert_eq!(find(&start(folder.path()).1, "umbrella").await, ["sky.forecast"]);
    }
}

#[tokio::test]
async fn the_file_is_made_late_is_private_and_holds_no_word() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("search");
    let (search, probe) = start(&folder);
    find(&probe, "money").await;
    search.saved().await.unwrap();
    assert!(!folder.exists());

    teach(&probe, "money umbrella", "shop.refund").await;
    probe.call("shop.refund", json!({})).await;
    search.saved().await.unwrap();
    let file = stored(&folder);
    assert!(!file.to_string().contains("umbre") && !file.to_string().contains("money"));
    assert_eq!(file["tools"][0]["total"].as_f64(), Some(4.0), "two words and their prefixes, once");
    #[cfg(unix)]
    for (path, mode) in [(folder.join("learned.json"), 0o600), (folder.clone(), 0o700)] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }

    fs::remove_dir_all(&folder).unwrap();
    assert!(find(&probe, "umbrella").await.is_empty());
}

#[tokio::test]
async fn evidence_fades() {
    let folder = tempfile::tempdir().unwrap();
    let (search, probe) = start(folder.path());
    teach(&probe, "weather umbrella", "sky.forecast").await;
    search.saved().await.unwrap();
    let fresh = stored(folder.path());
    for (age, found, kept) in [(50, 2, 2), (120, 1, 2), (210, 1, 1)] {
        let mut file = fresh.clone();
        file["tools"][0]["day"] = json!(file["tools"][0]["day"].as_u64().unwrap() - age);
        fs::write(folder.path().join("learned.json"), file.to_string()).unwrap();
        let (search, probe) = start(folder.path());
        teach(&probe, "weather umbrella", "sky.history").await;
        assert_eq!(find(&probe, "umbrella").await, ["sky.history", "sky.forecast"][..found]);
        search.saved().await.unwrap();
        assert_eq!(stored(folder.path())["tools"].as_array().unwrap().len(), kept);
    }
}

#[tokio::test]
async fn the_file_is_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let mut file: Value = serde_json::from_str(FIXTURE).unwrap();
    let tool = |n| json!({"tool": {"name": format!("t{n}")}, "day": 100_000, "total": 1, "words": [[n, 1]]});
    file["tools"] = (0..2000).map(tool).collect();
    fs::write(folder.path().join("learned.json"), file.to_string()).unwrap();
    let (search, probe) = start(folder.path());
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let word = |_| (0..8).map(|_| random.lowercase()).collect::<String>();
        teach(&probe, &format!("money {}", (0..50).map(word).collect::<Vec<_>>().join(" ")), "shop.refund")
            .await;
    }
    search.saved().await.unwrap();
    let tools = stored(folder.path())["tools"].as_array().unwrap().clone();
    assert_eq!(tools.len(), 1800);
    assert_eq!(tools.iter().map(|tool| tool["words"].as_array().unwrap().len()).max(), Some(320));
}

#[tokio::test]
async fn writers_that_race_lose_nothing_and_see_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let writers = ["apple", "banana", "cherry", "damson"].map(|word| (word, start(folder.path())));
    for _ in 0..5 {
        for (word, (_, probe)) in &writers {
            teach(probe, &format!("money {word}"), "shop.refund").await;
        }
    }
    for (_, (search, _)) in &writers {
        search.saved().await.unwrap();
    }
    // Midnight may pass.
    assert!((79.0..=80.0).contains(&stored(folder.path())["tools"][0]["total"].as_f64().unwrap()));
    assert_eq!(find(&writers[0].1.1, "damson").await, ["shop.refund"]);
}

#[tokio::test]
async fn a_held_lock_delays_neither_a_call_nor_a_search() {
    let folder = tempfile::tempdir().unwrap();
    let lock = fs::File::create(folder.path().join("learned.lock")).unwrap();
    lock.lock().unwrap();
    let (search, probe) = start(folder.path());
    teach(&probe, "money umbrella", "shop.refund").await;
    assert_eq!(find(&probe, "umbrella").await, ["shop.refund"]);
    assert!(!folder.path().join("learned.json").exists());
    drop(lock);
    search.saved().await.unwrap();
    assert_eq!(find(&start(folder.path()).1, "umbrella").await, ["shop.refund"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_reported_once_and_left_alone() {
    for (text, cause) in [
        (FIXTURE[..60].to_owned(), "damaged"),
        (FIXTURE.replace("2.0", "-2.0"), "out of range"),
        (FIXTURE.replace("null", "\"acme\""), "another tenant's"),
        (r#"{"version":2,"tools":"new"}"#.to_owned(), "version 2, and this release reads version 1"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("learned.json");
        fs::write(&path, &text).unwrap();
        let (search, probe) = start(folder.path());
        teach(&probe, "money umbrella", "shop.refund").await;
        search.saved().await.unwrap();
        assert_eq!(find(&probe, "umbrella").await, ["shop.refund"]);
        let warnings = warnings(&probe);
        assert!(
            matches!(&warnings[..], [it] if it.contains(cause) && it.contains("learned.json")),
            "{warnings:?}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), text);

        fs::remove_file(&path).unwrap();
        search.saved().await.unwrap();
        assert_eq!(find(&start(folder.path()).1, "umbrella").await, ["shop.refund"]);
    }
}

#[tokio::test]
async fn a_save_that_fails_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("learned.lock")).unwrap();
    let (search, probe) = start(folder.path());
    teach(&probe, "money umbrella", "shop.refund").await;
    assert!(search.saved().await.unwrap_err().to_string().contains("cannot save"));
    assert_eq!(find(&probe, "umbrella").await, ["shop.refund"]);
}

#[tokio::test]
async fn an_empty_file_is_a_fresh_start() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("learned.json"), "").unwrap();
    let (search, probe) = start(folder.path());
    teach(&probe, "money umbrella", "shop.refund").await;
    search.saved().await.unwrap();
    assert!(warnings(&probe).is_empty());
    assert_eq!(find(&start(folder.path()).1, "umbrella").await, ["shop.refund"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_could_not_be_read_is_tried_again() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("learned.json");
    fs::write(&path, FIXTURE).unwrap();
    let (_search, probe) = start(folder.path());
    for mode in [0, 0o600] {
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        // Root reads it either way.
        assert_eq!(find(&probe, "umbrella").await.len(), usize::from(fs::read(&path).is_ok()));
    }
}

#[tokio::test]
async fn another_projects_tools_do_not_loosen_the_guard_against_capture() {
    let folder = tempfile::tempdir().unwrap();
    let mut file: Value = serde_json::from_str(FIXTURE).unwrap();
    let tool = |n| json!({"tool": {"name": format!("t{n}")}, "day": 100_000, "total": 1, "words": [[n, 1]]});
    file["tools"] = (0..500).map(tool).collect();
    fs::write(folder.path().join("learned.json"), file.to_string()).unwrap();
    let (_search, probe) = start(folder.path());
    teach(&probe, "please money", "shop.refund").await;
    assert_eq!(find(&probe, "please deliver this letter to grandmother").await, ["mail.send", "mail.list"]);
}
