//! Files whose names only look like the one that was asked for.

use std::fs;
use std::path::Path;

use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{EnvironmentError, FoundFile, NoArguments, Probe, json, tool_fn};

use crate::running::folder;

async fn find_file(local: &LocalEnvironment, path: impl AsRef<str>) -> Result<FoundFile, EnvironmentError> {
    let (keep, kept) = std::sync::mpsc::channel();
    let tool = tool_fn("keep", "Keep the call.", move |_: NoArguments, call| {
        keep.send(call).unwrap();
        async { Ok("kept") }
    });
    Probe::of_tool(tool).call("keep", json!({})).await;
    toolyard_extension_api::find_file(&kept.recv().unwrap(), local, path.as_ref()).await
}

fn write(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "x").unwrap();
}

#[tokio::test]
async fn a_name_is_found_whatever_its_spaces_quotes_and_accents() {
    let top = folder();
    let local = LocalEnvironment::new(&top).unwrap();
    for (real, written, said) in [
        ("a\u{a0}b", "a b", "has U+00A0"),
        ("c d", "c\u{202f}d", "has no U+202F"),
        ("Capture d’e\u{301}cran", "Capture d'écran", "has U+0301, U+2019"),
        ("Ann’s\u{2009}Mac/x/1–2\u{200e}", "Ann's Mac/x/1-2", "has U+2009, U+200E, U+2013, U+2019"),
    ] {
        let real = top.path().join(real);
        write(&real);
        let found = find_file(&local, written).await.unwrap();
        assert!(found.path == real && found.note.as_ref().unwrap().contains(said), "{found:?}");
    }
    for other in ["A b", "a  b", "ab", "а b", "Ann's Mac/x"] {
        assert_eq!(find_file(&local, other).await.unwrap().note, None, "{other}");
    }
}

#[tokio::test]
async fn a_screenshot_in_the_machines_temporary_folder_is_found() {
    let shot = tempfile::Builder::new().suffix("\u{202f}AM.png").tempfile_in("/tmp").unwrap();
    let top = folder();
    let written = shot.path().to_str().unwrap().replace('\u{202f}', " ");
    assert_eq!(find_file(&LocalEnvironment::new(&top).unwrap(), written).await.unwrap().path, shot.path());
}

#[tokio::test]
async fn nothing_that_the_sandbox_hides_is_found_or_named() {
    let top = folder();
    for name in ["my\u{a0}key", "private/a\u{a0}b", "also\u{a0}private/c"] {
        write(&top.path().join(name));
    }
    std::os::unix::fs::symlink("my\u{a0}key", top.path().join("a\u{a0}link")).unwrap();
    std::os::unix::fs::symlink("private", top.path().join("door")).unwrap();
    let open = LocalEnvironment::new(&top).unwrap();
    let hiding =
        LocalEnvironment::new(&top).unwrap().hide("my\u{a0}key").hide("private").hide("also\u{a0}private");
    for written in ["my key", "private/a b", "also private/c", "a link", "door/a b"] {
        assert!(find_file(&open, written).await.unwrap().note.is_some(), "{written}");
        let found = find_file(&hiding, written).await.unwrap();
        assert_eq!((found.path, found.note), (top.path().join(written), None));
    }
}
