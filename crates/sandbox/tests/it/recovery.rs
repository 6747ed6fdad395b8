//! A commit whose host is killed is whole or absent after the next start.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{ApprovalPolicy, Environment, FileChange, SandboxMode, ShellCommand};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::Probe;

use crate::approvals::{Folders, in_call};
use crate::files::{create, old, refused, snapshot, text, update};
use crate::host;

const RECOVER_ONLY: &str = "TOOLYARD_TEST_RECOVER_ONLY";

fn journals(work: &Path) -> PathBuf {
    work.with_file_name("journal")
}

fn start(work: &Path) -> LocalEnvironment {
    let environment = LocalEnvironment::new(work).unwrap().journal_dir(journals(work));
    environment.approval_policy(ApprovalPolicy::Never).sandbox_mode(SandboxMode::DangerFullAccess)
}

/// A workspace for [`changes`], in which each file holds its name.
fn prepared() -> Folders {
    let folders = Folders::new();
    let at = |name| folders.work.join(name);
    fs::create_dir(at("sub")).unwrap();
    for name in ["sub/updated", "shrunk", "grown", "moved", "left", "right", "deleted"] {
        fs::write(at(name), name).unwrap();
    }
    // A second link has a file written in place.
    for name in ["shrunk", "grown"] {
        fs::hard_link(at(name), folders.outside.join(name)).unwrap();
    }
    symlink("nowhere", at("link")).unwrap();
    folders
}

fn changes(work: &Path) -> Vec<FileChange> {
    let at = |name: &str| work.join(name);
    let update =
        |name: &str, new: &str| FileChange::Update { path: at(name), old: name.into(), new: new.into() };
    let rename =
        |name: &str, to| FileChange::Move { path: at(name), to: at(to), old: name.into(), new: name.into() };
    vec![
        create(at("a/b/created")),
        update("sub/updated", "new"),
        update("shrunk", "new"),
        update("grown", &"new".repeat(500)),
        rename("moved", "c/moved"),
        rename("left", "right"),
        rename("right", "left"),
        FileChange::Delete { path: at("deleted"), old: Some("deleted".into()) },
        FileChange::Delete { path: at("link"), old: None },
        create(at("last")),
    ]
}

/// In the child, does a host's work and answers `true`.
async fn played_the_host() -> bool {
    let Some(work) = host::workspace() else { return false };
    let environment = start(&work);
    if std::env::var_os(RECOVER_ONLY).is_some() {
        environment.recover();
    } else {
        in_call(None, async |call| environment.commit(call, changes(&work)).await.unwrap()).await;
    }
    true
}

type Tree = BTreeMap<PathBuf, (u32, Option<Vec<u8>>)>;

/// What can be compared between two workspaces.
fn tree(folders: &Folders) -> Tree {
    let root = folders.work.parent().unwrap();
    let relative = |path: PathBuf| path.strip_prefix(root).unwrap().to_owned();
    snapshot(folders)
        .into_iter()
        .map(|(path, (_, mode, content))| (relative(path), (mode, content)))
        .collect()
}

async fn whole() -> Tree {
    let folders = prepared();
    in_call(None, async |call| start(&folders.work).commit(call, changes(&folders.work)).await.unwrap())
        .await;
    assert_eq!([text(folders.work.join("left")), text(folders.outside.join("shrunk"))], ["right", "new"]);
    tree(&folders)
}

/// A workspace whose host was killed as soon as `name` existed.
fn killed_after(name: &str) -> Folders {
    let folders = prepared();
    assert!(host::trace(host::again(&folders.work), |_| folders.work.join(name).exists()));
    folders
}

fn journal_count(work: &Path) -> usize {
    let is_journal = |entry: &fs::DirEntry| entry.path().extension().is_some_and(|it| it == "journal");
    journals(work).read_dir().into_iter().flatten().flatten().filter(is_journal).count()
}

#[tokio::test]
async fn a_commit_killed_at_each_system_call_is_whole_or_absent_after_the_next_start() {
    if played_the_host().await {
        return;
    }
    let (whole, mut fates) = (whole().await, Vec::new());
    for number in 0.. {
        let folders = prepared();
        let before = snapshot(&folders);
        if !host::kill_at(host::again(&folders.work), number) {
            break;
        }
        let dirty = snapshot(&folders) != before;
        // The next start is in another workspace.
        let notes = start(&folders.outside).recover().join("\n");
        let finished = snapshot(&folders) != before;
        if finished {
            assert_eq!(tree(&folders), whole, "killed at {number}: {notes}");
            assert!(notes.is_empty() || notes.ends_with("was finished"), "killed at {number}: {notes}");
        } else if dirty {
            assert!(
                notes.contains("work/a/b/created, ") && notes.ends_with("was undone"),
                "killed at {number}: {notes}"
            );
        }
        assert_eq!(journal_count(&folders.work), 0, "killed at {number}");
        fates.push(finished);
    }
    assert!(fates.is_sorted() && fates.len() > 50 && !fates[0] && fates[fates.len() - 1], "{fates:?}");
}

#[tokio::test]
async fn a_recovery_killed_at_each_system_call_is_completed_by_the_next() {
    if played_the_host().await {
        return;
    }
    let (absent, whole) = (tree(&prepared()), whole().await);
    // The most to undo, and the most to tidy: with every file in place, and after the journal has said so.
    for (expected, writes_allowed) in [(absent, 0), (whole, 1)] {
        for number in 0.. {
            let (folders, mut writes) = (prepared(), 0);
            assert!(host::trace(host::again(&folders.work), |call| {
                let placed = folders.work.join("last").exists();
                let due = placed && writes == writes_allowed;
                writes += usize::from(placed && call == libc::SYS_pwrite64);
                due
            }));
            let mut recovery = host::again(&folders.work);
            recovery.env(RECOVER_ONLY, "1");
            let killed = host::kill_at(recovery, number);
            let notes = start(&folders.work).recover().join("\n");
            assert_eq!((&tree(&folders), journal_count(&folders.work)), (&expected, 0), "{number}: {notes}");
            if !killed {
                assert!(number > 5 && notes.is_empty(), "{number}: {notes}");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_commit_of_a_live_host_is_left_alone() {
    if played_the_host().await {
        return;
    }
    let (folders, mut locks) = (prepared(), 0);
    host::trace(host::again(&folders.work), |call| {
        // Before its lock a journal is empty, and is removed. The host then begins another, which must get its turn.
        locks += usize::from(call == libc::SYS_flock);
        if call != libc::SYS_flock || locks == 1 {
            let before = snapshot(&folders);
            assert_eq!(start(&folders.work).recover(), [""; 0]);
            assert_eq!(snapshot(&folders), before);
        }
        false
    });
    assert_eq!((tree(&folders), journal_count(&folders.work)), (whole().await, 0));
}

#[tokio::test]
async fn every_first_use_recovers() {
    if played_the_host().await {
        return;
    }
    for first in ["install", "metadata", "read", "commit", "command"] {
        let folders = killed_after("c/moved");
        let (environment, file) = (start(&folders.work), folders.work.join("moved"));
        in_call(None, async |call| match first {
            "install" => drop(Probe::agent().extension(environment.clone()).build().unwrap()),
            "metadata" => assert!(environment.metadata(&file).await.unwrap().is_some()),
            "read" => assert_eq!(environment.read(&file, 10).await.unwrap(), b"moved"),
            "commit" => environment.commit(call, Vec::new()).await.unwrap(),
            _ => drop(environment.spawn(call, ShellCommand::new("true", &folders.work)).await.unwrap()),
        })
        .await;
        assert_eq!(tree(&folders), tree(&prepared()), "{first}");
        assert!(matches!(environment.recover(), [note] if note.ends_with("was undone")), "{first}");
    }
}

#[tokio::test]
async fn what_was_changed_after_the_crash_stays_and_the_old_contents_are_kept() {
    if played_the_host().await {
        return;
    }
    for name in ["a/b/created", "sub/updated", "shrunk", "grown", "c/moved", "moved", "left", "deleted"] {
        let folders = killed_after("last");
        fs::write(folders.work.join(name), "my work").unwrap();
        let before = snapshot(&folders);
        let notes = start(&folders.work).recover().join("\n");
        assert!(notes.contains("was left as it is"), "{name}: {notes}");
        assert_eq!(snapshot(&folders), before, "{name}");
        for lost in ["sub/updated", "shrunk", "grown", "moved", "left", "right", "deleted"] {
            let phrase = format!("the old {} is at ", folders.work.join(lost).display());
            assert_eq!(text(notes.split_once(&phrase).unwrap().1.split(';').next().unwrap()), lost);
        }
        assert_eq!(start(&folders.work).recover(), [""; 0], "it is said once");
    }
}

#[tokio::test]
async fn nothing_is_undone_from_old_contents_that_were_removed_or_altered() {
    if played_the_host().await {
        return;
    }
    let meddlers: [fn(&Path); 2] =
        [|path| fs::remove_file(path).unwrap(), |path| fs::write(path, "x").unwrap()];
    for (meddle, held) in
        meddlers.iter().flat_map(|it| ["sub/updated", "moved", "left"].map(|held| (it, held)))
    {
        let folders = killed_after("last");
        let is_backup = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == "tmp")
                && fs::read(path).is_ok_and(|it| it == held.as_bytes())
        };
        meddle(&snapshot(&folders).into_keys().find(is_backup).unwrap());
        let before = snapshot(&folders);
        assert!(start(&folders.work).recover()[0].contains("was left as it is"), "{held}");
        assert_eq!(snapshot(&folders), before, "{held}");
    }
}

#[tokio::test]
async fn a_link_that_was_swapped_in_after_the_crash_is_not_followed() {
    if played_the_host().await {
        return;
    }
    // What the link leads to is just what recovery expects to find.
    for name in ["sub", "a", "sub/updated", "grown", "last"] {
        let folders = killed_after("last");
        fs::rename(folders.work.join(name), folders.outside.join("target")).unwrap();
        symlink(folders.outside.join("target"), folders.work.join(name)).unwrap();
        let before = snapshot(&folders);
        assert!(start(&folders.work).recover()[0].contains("was left as it is"), "{name}");
        assert_eq!(snapshot(&folders), before, "{name}");
    }
}

#[tokio::test]
async fn a_journal_that_cannot_be_understood_is_left_alone() {
    if played_the_host().await {
        return;
    }
    let folders = killed_after("last");
    let journal = journals(&folders.work).read_dir().unwrap().next().unwrap().unwrap().path();
    let (bytes, before) = (fs::read(&journal).unwrap(), snapshot(&folders));
    let records = bytes.strip_prefix(b"toolyard-journal 1\n").unwrap();
    for (header, expected) in [("toolyard-journal 2\n", "a newer version"), ("something else\n", "damaged")] {
        let other = [header.as_bytes(), records].concat();
        fs::write(&journal, &other).unwrap();
        assert!(matches!(start(&folders.work).recover(), [note] if note.contains(expected)), "{expected}");
        assert_eq!((fs::read(&journal).unwrap(), &snapshot(&folders)), (other, &before));
    }
    // An ending that was only partly written does not count.
    fs::write(&journal, [bytes.as_slice(), &[8, 0, 0, 0, 0, 0, 0, 0], &[0; 40]].concat()).unwrap();
    start(&folders.work).recover();
    assert_eq!(tree(&folders), tree(&prepared()));
}

#[tokio::test]
async fn no_file_changes_without_a_journal() {
    let folders = Folders::new();
    symlink(&folders.outside, journals(&folders.work)).unwrap();
    let changes = vec![update(old(folders.work.join("file")))];
    let expected = format!("journal of file changes in {}", journals(&folders.work).display());
    in_call(None, async |call| refused(&folders, &start(&folders.work), call, changes, &expected).await)
        .await;
}

#[tokio::test]
async fn the_default_folder_is_private_and_needs_no_home() {
    if let Some(work) = host::workspace() {
        let environment = LocalEnvironment::new(&work).unwrap().journal_dir("/dev/null/journal");
        return in_call(None, async |call| {
            environment.commit(call, vec![create(work.join("new"))]).await.unwrap()
        })
        .await;
    }
    let fallback = format!("toolyard-journal-{}", rustix::process::geteuid().as_raw());
    for (state, home, expected) in [
        (Some("state"), "home", "state/toolyard/journal"),
        (None, "home", "home/.local/state/toolyard/journal"),
        (Some("/dev/null"), "/dev/null", &fallback),
    ] {
        let folders = Folders::new();
        let root = folders.work.parent().unwrap();
        let mut host = host::again(&folders.work);
        host.env("HOME", root.join(home))
            .env("XDG_STATE_HOME", state.map(|it| root.join(it)).unwrap_or_default());
        assert!(host.status().unwrap().success());
        let folder = root.join(expected);
        assert_eq!(
            (folder.metadata().unwrap().mode() & 0o777, folder.read_dir().unwrap().count()),
            (0o700, 0)
        );
        assert_eq!(text(folders.work.join("new")), "new");
    }
}
