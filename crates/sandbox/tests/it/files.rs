//! Reading files, and commits that happen whole or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    ApprovalPolicy, Decision, Environment, FileChange, FileKind, Grants, SandboxMode, ToolInvocation,
};
use toolyard_sandbox::LocalEnvironment;

use crate::approvals::{Folders, Person, in_call, writing};

pub(crate) fn create(path: PathBuf) -> FileChange {
    FileChange::Create { path, new: b"new".into() }
}

pub(crate) fn update(path: PathBuf) -> FileChange {
    FileChange::Update { path, old: b"old text".into(), new: b"new".into() }
}

pub(crate) fn rename(path: PathBuf, to: PathBuf) -> FileChange {
    FileChange::Move { path, to, old: b"old text".into(), new: b"new".into() }
}

pub(crate) fn old(path: PathBuf) -> PathBuf {
    fs::write(&path, "old text").unwrap();
    path
}

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Every name in and beside the workspace, with its inode, mode and content.
pub(crate) fn snapshot(folders: &Folders) -> BTreeMap<PathBuf, (u64, u32, Option<Vec<u8>>)> {
    let (mut all, mut pending) = (BTreeMap::new(), vec![folders.work.clone(), folders.outside.clone()]);
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata().unwrap();
        if found.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
        let content = found.is_file().then(|| fs::read(&path).unwrap());
        all.insert(path, (found.ino(), found.mode(), content));
    }
    all
}

/// The commit must fail with `expected` in its message, and leave no trace.
pub(crate) async fn refused(
    folders: &Folders,
    environment: &LocalEnvironment,
    call: &ToolInvocation,
    changes: Vec<FileChange>,
    expected: &str,
) {
    let before = snapshot(folders);
    let message = environment.commit(call, changes).await.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message}");
    assert_eq!(snapshot(folders), before, "{message}");
}

#[tokio::test]
async fn only_regular_files_within_the_limit_are_read() {
    let folders = Folders::new();
    let (environment, at) = (folders.environment(ApprovalPolicy::Never), |name| folders.work.join(name));
    old(at("file"));
    symlink("nowhere", at("dangling")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(at("pipe")).status().unwrap().success());
    for (name, kind) in [
        ("file", Some(FileKind::File)),
        (".", Some(FileKind::Directory)),
        ("dangling", Some(FileKind::Other)),
        ("pipe", Some(FileKind::Other)),
        ("missing", None),
        ("file/below", None),
    ] {
        assert_eq!(environment.metadata(&at(name)).await.unwrap().map(|found| found.kind), kind, "{name}");
    }
    assert_eq!(environment.read(&at("file"), 8).await.unwrap(), b"old text");
    for (name, expected) in [("file", "limit of 7 bytes"), ("pipe", "not a regular file"), (".", "a folder")]
    {
        let message = environment.read(&at(name), 7).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_commit_keeps_modes_owners_and_links() {
    let folders = Folders::new();
    let at = |name| folders.work.join(name);
    for name in ["script", "moved"] {
        // Only root can give a file away. Anyone else checks that it stays their own.
        chown(old(at(name)), Some(4321), Some(4321)).ok();
        fs::set_permissions(at(name), fs::Permissions::from_mode(0o751)).unwrap();
    }
    let owner = at("script").metadata().unwrap().uid();
    symlink("script", at("link")).unwrap();
    symlink(old(folders.outside.join("kept")), at("doomed")).unwrap();
    in_call(None, async |call| {
        let changes = vec![
            update(at("link")),
            rename(at("moved"), at("a/b/moved")),
            create(at("a/new")),
            FileChange::Delete { path: at("doomed"), old: None },
        ];
        folders.environment(ApprovalPolicy::Never).commit(call, changes).await.unwrap();
    })
    .await;
    for name in ["script", "a/b/moved"] {
        let found = at(name).metadata().unwrap();
        assert_eq!((text(at(name)).as_str(), found.mode() & 0o7777, found.uid()), ("new", 0o751, owner));
    }
    assert!(at("link").is_symlink());
    let mut expected = ["", "a", "a/b", "a/b/moved", "a/new", "link", "script"].map(at).to_vec();
    expected.extend([folders.outside.clone(), folders.outside.join("kept")]);
    assert_eq!(snapshot(&folders).into_keys().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn no_path_leads_out_of_the_writable_folders() {
    let folders = Folders::new();
    let (environment, at) = (folders.environment(ApprovalPolicy::Never), |name| folders.work.join(name));
    let secret = old(folders.outside.join("secret"));
    symlink(&secret, at("file-link")).unwrap();
    symlink(&folders.outside, at("folder-link")).unwrap();
    symlink(folders.outside.join("missing"), at("dangling")).unwrap();
    fs::hard_link(old(folders.outside.join("shared")), at("hard")).unwrap();
    in_call(None, async |call| {
        for change in [
            update(secret.clone()),
            update(at("file-link")),
            create(at("../work-outside/new")),
            create(at("missing/../../work-outside/new")),
            create(at("folder-link/new")),
            create(at("folder-link/../work-outside/new")),
            create(at("dangling/new")),
            rename(old(at("inside")), folders.outside.join("new")),
            rename(secret.clone(), at("new")),
            FileChange::Delete { path: at("folder-link/secret"), old: None },
        ] {
            let changes = vec![create(at("innocent")), change];
            refused(&folders, &environment, call, changes, "write rejected: writing outside").await;
        }
        refused(&folders, &environment, call, vec![update(at("hard"))], "hard links").await;

        // A granted path that has become a link grants nothing, and nor does another environment's grant.
        Grants::add(call.turn().data(), Grants::permissions("local", &writing(&at("folder-link"))).unwrap());
        Grants::add(call.turn().data(), Grants::permissions("other", &writing(&folders.outside)).unwrap());
        refused(&folders, &environment, call, vec![update(secret.clone())], "writing outside").await;
        Grants::add(call.thread().data(), Grants::permissions("local", &writing(&folders.outside)).unwrap());
        environment.commit(call, vec![update(secret.clone())]).await.unwrap();
    })
    .await;
    assert_eq!(text(secret), "new");
}

#[tokio::test]
async fn the_policy_decides_who_is_asked() {
    let folders = Folders::new();
    let read_only = |approval| folders.environment(approval).sandbox_mode(SandboxMode::ReadOnly);
    let change = |name| vec![create(folders.work.join(name))];
    in_call(None, async |call| {
        let start = "write rejected: writing is blocked by read-only sandbox; ";
        refused(&folders, &read_only(ApprovalPolicy::Never), call, change("a"), start).await;
        refused(&folders, &read_only(ApprovalPolicy::OnRequest), call, change("a"), "no approver").await;
    })
    .await;
    in_call(Some(&Person::saying(Decision::Deny("leave it".into()))), async |call| {
        refused(&folders, &folders.environment(ApprovalPolicy::Untrusted), call, change("a"), "leave it")
            .await;
    })
    .await;
    let person = Person::saying(Decision::Allow);
    in_call(Some(&person), async |call| {
        for (environment, name, asks) in [
            (folders.environment(ApprovalPolicy::OnRequest), "a", 0),
            (folders.environment(ApprovalPolicy::OnRequest), "../work-outside/a", 1),
            (
                folders.environment(ApprovalPolicy::Never).writable_root(&folders.outside),
                "../work-outside/b",
                0,
            ),
            (
                folders.environment(ApprovalPolicy::Never).sandbox_mode(SandboxMode::DangerFullAccess),
                "../c",
                0,
            ),
            (folders.environment(ApprovalPolicy::Untrusted), "b", 1),
            (read_only(ApprovalPolicy::OnRequest), "c", 1),
        ] {
            environment.commit(call, change(name)).await.unwrap();
            assert_eq!(
                (person.asked().len(), text(folders.work.join(name)).as_str()),
                (asks, "new"),
                "{name}"
            );
        }
        let (one, two) = (old(folders.work.join("one")), folders.work.join("two"));
        fs::hard_link(&one, &two).unwrap();
        folders.environment(ApprovalPolicy::OnRequest).commit(call, vec![update(one)]).await.unwrap();
        assert_eq!((person.asked().len(), text(two).as_str()), (1, "new"));
    })
    .await;
}

#[tokio::test]
async fn what_changes_while_approval_waits_is_noticed() {
    type Meddle = fn(&Path, &ToolInvocation);
    let swap: Meddle = |work, _| {
        fs::rename(work.join("sub"), work.join("was-sub")).unwrap();
        symlink("../work-outside", work.join("sub")).unwrap();
    };
    let edit: Meddle = |work, _| fs::write(work.join("sub/file"), "old text and more").unwrap();
    let cancel: Meddle = |_, call| call.cancellation().cancel();
    for (meddle, expected) in [(swap, "a link changed"), (edit, "has changed since"), (cancel, "cancelled")] {
        let folders = Folders::new();
        fs::create_dir(folders.work.join("sub")).unwrap();
        let (file, secret) = (old(folders.work.join("sub/file")), old(folders.outside.join("file")));
        let work = folders.work.clone();
        let person = Person::who(move |call| {
            meddle(&work, call);
            Decision::Allow
        });
        in_call(Some(&person), async |call| {
            let environment = folders.environment(ApprovalPolicy::Untrusted);
            let message = environment.commit(call, vec![update(file.clone())]).await.unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        })
        .await;
        assert!(text(file).starts_with("old") && text(secret) == "old text");
    }
}

#[tokio::test]
async fn a_failure_on_the_last_file_leaves_everything_as_it_was() {
    let folders = Folders::new();
    let environment = folders.environment(ApprovalPolicy::Never).sandbox_mode(SandboxMode::DangerFullAccess);
    let at = |name: &str| folders.work.join(name);
    fs::hard_link(old(at("hard")), at("twin")).unwrap();
    fs::set_permissions(old(at("locked")), fs::Permissions::from_mode(0o444)).unwrap();
    fs::write(at("stale"), "other").unwrap();
    for (target, link) in [("nowhere", "dangling"), ("updated", "alias"), ("loop", "loop")] {
        symlink(target, at(link)).unwrap();
    }
    let first = [
        update(old(at("updated"))),
        update(at("hard")),
        rename(old(at("moved")), at("x/y/moved")),
        FileChange::Delete { path: old(at("deleted")), old: None },
        create(at("z/new")),
        rename(old(at("left")), at("right")),
        rename(old(at("right")), at("left")),
    ];
    let long = "n".repeat(300);
    in_call(None, async |call| {
        for (last, expected) in [
            // These three get past the checks and fail while writing, for root too.
            (create(at(&format!("z/{long}"))), "No file was changed"),
            (create(at(&format!("z/{long}/file"))), "No file was changed"),
            (create(at("x/y")), "No file was changed"),
            (update(at("locked")), "read-only"),
            (FileChange::Delete { path: old(at("edited")), old: Some(b"stale".into()) }, "has changed"),
            (FileChange::Delete { path: at("locked"), old: None }, "read-only"),
            (update(at("stale")), "has changed since"),
            (rename(at("stale"), at("free")), "has changed since"),
            (create(at("stale")), "already exists"),
            (create(at("dangling")), "already exists"),
            (rename(old(at("spare")), at("stale")), "already exists"),
            (rename(at("alias"), at("free")), "symbolic link"),
            (update(at("alias")), "the same file"),
            (update(at("twin")), "the same file"),
            (create(at("left")), "the same file"),
            (update(at("deleted")), "the same file"),
            (create(at("z/../z/new")), "the same file"),
            (update(at("loop")), "symbolic links"),
            (FileChange::Delete { path: folders.outside.clone(), old: None }, "a folder"),
            (create("relative".into()), "not absolute"),
        ] {
            refused(&folders, &environment, call, first.iter().cloned().chain([last]).collect(), expected)
                .await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_commit_that_is_cancelled_and_dropped_midway_runs_to_its_end() {
    let folders = Folders::new();
    let environment = folders.environment(ApprovalPolicy::Never);
    let files: Vec<_> = (0..100).map(|index| old(folders.work.join(index.to_string()))).collect();
    let marker = folders.work.join("begun/file");
    in_call(None, async |call| {
        let changes = [create(marker.clone())].into_iter().chain(files.iter().cloned().map(update)).collect();
        let begun = async {
            while !folders.work.join("begun").exists() {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            () = begun => {}
            result = environment.commit(call, changes) => result.unwrap(),
        }
        call.cancellation().cancel();
        // Commits take turns at a file, so this one is refused only when the first has ended.
        let late =
            environment.commit(call, vec![FileChange::Delete { path: files[0].clone(), old: None }]).await;
        assert!(late.unwrap_err().to_string().contains("cancelled"));
    })
    .await;
    assert!(files.iter().chain([&marker]).all(|file| text(file) == "new"));
    assert_eq!(folders.work.read_dir().unwrap().count(), files.len() + 1);
}

#[tokio::test]
async fn of_two_commits_from_the_same_content_one_is_stale_also_through_a_hard_link() {
    let folders = Folders::new();
    let local = folders.environment(ApprovalPolicy::Never).sandbox_mode(SandboxMode::DangerFullAccess);
    in_call(None, async |call| {
        for round in 0..40 {
            let (one, twin) =
                (old(folders.work.join(round.to_string())), folders.work.join(format!("{round}.twin")));
            let other = if round % 2 == 0 {
                one.clone()
            } else {
                std::fs::hard_link(&one, &twin).map(|()| twin).unwrap()
            };
            let both =
                tokio::join!(local.commit(call, vec![update(one)]), local.commit(call, vec![update(other)]));
            assert_ne!(both.0.is_ok(), both.1.is_ok(), "{both:?}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_change_to_git_needs_approval_unless_it_was_made_writable() {
    let (folders, person) = (Folders::new(), Person::saying(Decision::Allow));
    let at = |name| folders.work.join(name);
    fs::create_dir(at(".git")).unwrap();
    symlink(".git", at("link")).unwrap();
    let (config, plain) = (old(at(".git/config")), old(at("plain")));
    let never = folders.environment(ApprovalPolicy::Never);
    in_call(Some(&person), async |call| {
        for change in [
            update(config.clone()),
            FileChange::Delete { path: config.clone(), old: None },
            rename(plain.clone(), at(".git/hooks/pre-commit")),
            create(at("link/new")),
            create(at("nested/.git")),
            create(at("nested/.GIT/config")),
        ] {
            refused(&folders, &never, call, vec![change], "can make Git run programs").await;
        }
        never.commit(call, vec![create(at(".gitignore")), create(at(".github/x"))]).await.unwrap();
        never.clone().writable_root(".git").commit(call, vec![create(at(".git/rooted"))]).await.unwrap();
        assert_eq!(person.asked(), []);
        let asking = folders.environment(ApprovalPolicy::OnRequest);
        asking.commit(call, vec![create(at(".git/asked"))]).await.unwrap();
        assert_eq!(person.asked().len(), 1);

        Grants::add(call.turn().data(), Grants::permissions("local", &writing(&config)).unwrap());
        never.commit(call, vec![update(config.clone())]).await.unwrap();
        refused(&folders, &never, call, vec![create(at(".git/other"))], "can make Git run programs").await;
    })
    .await;
}
