//! Checks of reads, searches and commits.

use std::io::ErrorKind;

use toolyard_extension_api::{Action, CancellationToken, EnvironmentError, FileChange, FileKind, FileQuery};

use super::bench::{Bench, Check, Checked, allows, failed, keeps_to, require, same};

pub(super) const CHECKS: &[Check] = &[
    ("contents", |bench| Box::pin(contents(bench))),
    ("read-limit", |bench| Box::pin(read_limit(bench))),
    ("no-file", |bench| Box::pin(no_file(bench))),
    ("changes", |bench| Box::pin(changes(bench))),
    ("all-or-none", |bench| Box::pin(all_or_none(bench))),
    ("cancelled-commit", |bench| Box::pin(cancelled_commit(bench))),
    ("refused-commit", |bench| Box::pin(refused_commit(bench))),
    ("links-and-modes", |bench| Box::pin(links_and_modes(bench))),
    ("restore", |bench| Box::pin(restore(bench))),
    ("prune", |bench| Box::pin(prune(bench))),
    ("search", |bench| Box::pin(search(bench))),
];

async fn contents(bench: &Bench) -> Checked {
    // A prime period, so that pieces out of order show.
    let large: Vec<u8> = (0..=u8::MAX).chain([0]).cycle().take(3 << 20).collect();
    for (name, content) in [("empty", Vec::new()), ("new/földer/a b\n.bin", large)] {
        bench.commit(vec![bench.creation(name, content.clone())]).await?;
        let (path, len) = (bench.path(name), content.len() as u64);
        let found = bench.environment.metadata(&path).await.map_err(failed("`metadata`"))?;
        let found = found.map(|found| (found.kind, found.len, found.is_link));
        same("a new file's kind, length and being a link", found, Some((FileKind::File, len, false)))?;
        let read = bench.environment.read(&path, u64::MAX).await.map_err(failed("`read`"))?;
        require(read == content, "a file must be read as it was written, byte for byte")?;
    }
    Ok(())
}

async fn read_limit(bench: &Bench) -> Checked {
    bench.commit(vec![bench.creation("four", "1234")]).await?;
    let path = bench.path("four");
    same("a file at the limit", bench.environment.read(&path, 4).await.map_err(failed("`read`"))?, b"1234")?;
    require(bench.environment.read(&path, 3).await.is_err(), "a file over `max_bytes` must be refused")
}

async fn no_file(bench: &Bench) -> Checked {
    bench.commit(vec![bench.creation("folder/file", "")]).await?;
    same("a missing file", bench.texts(&["missing", "missing/too"]).await?, "- -")?;
    let missing = bench.environment.read(&bench.path("missing"), 9).await;
    let is_not_found =
        matches!(missing, Err(EnvironmentError::Io(error)) if error.kind() == ErrorKind::NotFound);
    require(is_not_found, "a read of a missing file must fail with `NotFound`")?;
    require(
        bench.environment.read(&bench.path("folder"), u64::MAX).await.is_err(),
        "a read of a folder must fail",
    )
}

async fn changes(bench: &Bench) -> Checked {
    let names = ["a", "b", "c", "d", "e", "f"];
    bench.commit(names.map(|name| bench.creation(name, name)).into()).await?;
    let moved = |from: &str, to: &str, new: &str| FileChange::Move {
        path: bench.path(from),
        to: bench.path(to),
        old: from.into(),
        new: new.into(),
    };
    let changes = vec![
        FileChange::Update { path: bench.path("a"), old: "a".into(), new: "A".into() },
        moved("b", "new/b", "B"),
        FileChange::Delete { path: bench.path("c"), old: Some("c".into()) },
        FileChange::Delete { path: bench.path("d"), old: None },
        moved("e", "f", "e"),
        moved("f", "e", "f"),
    ];
    bench.environment.judge(&bench.call, Action::FileChanges(&changes)).await;
    same("the files after `judge`", bench.texts(&names).await?, "a b c d e f")?;
    bench.commit(changes).await?;
    same(
        "the files after `commit`",
        bench.texts(&["a", "b", "new/b", "c", "d", "e", "f"]).await?,
        "A - B - - f e",
    )
}

async fn all_or_none(bench: &Bench) -> Checked {
    bench.commit(vec![bench.creation("a", "a"), bench.creation("b", "b")]).await?;
    let (path, stale) = (bench.path("b"), Vec::from("stale"));
    let faults = [
        (
            "updates a file that has changed",
            FileChange::Update { path: path.clone(), old: stale.clone(), new: "B".into() },
        ),
        ("deletes a file that has changed", FileChange::Delete { path, old: Some(stale) }),
        ("creates a file that exists", bench.creation("b", "B")),
    ];
    for (what, fault) in faults {
        let update = FileChange::Update { path: bench.path("a"), old: "a".into(), new: "A".into() };
        let result = bench.commit(vec![bench.creation("new", "new"), update, fault]).await;
        require(result.is_err(), &format!("a commit that {what} must fail"))?;
        same(
            &format!("the files after a commit that {what}"),
            bench.texts(&["new", "a", "b"]).await?,
            "- a b",
        )?;
    }
    Ok(())
}

async fn cancelled_commit(bench: &Bench) -> Checked {
    let cancellation = CancellationToken::new();
    cancellation.cancel();
    let call = bench.call.with_cancellation(cancellation);
    let result = bench.environment.commit(&call, vec![bench.creation("new", "new")]).await;
    require(result.is_err(), "the commit of a cancelled call must fail")?;
    same("the file of a cancelled commit", bench.texts(&["new"]).await?, "-")
}

/// A change in `.git` is what a sandbox is likeliest to ask about.
async fn refused_commit(bench: &Bench) -> Checked {
    let (call, changes) = (bench.call.without_questions(), vec![bench.creation(".git/config", "new")]);
    let verdict = bench.environment.judge(&call, Action::FileChanges(&changes)).await;
    let result = bench.environment.commit(&call, changes).await;
    keeps_to(&verdict, result)?;
    same("the file", bench.texts(&[".git/config"]).await?, if allows(&verdict) { "new" } else { "-" })
}

async fn links_and_modes(bench: &Bench) -> Checked {
    let made = bench.run("printf 'exit 1' > real && chmod +x real && ln -s real link").await?;
    same("the end of the set-up", made, (Vec::new(), 0))?;
    let found = bench.environment.metadata(&bench.path("link")).await.map_err(failed("`metadata`"))?;
    let found = found.map(|found| (found.kind, found.len, found.is_link));
    same("a link's kind, length and `is_link`", found, Some((FileKind::File, 6, true)))?;

    let update = FileChange::Update { path: bench.path("link"), old: "exit 1".into(), new: "exit 2".into() };
    bench.commit(vec![update]).await?;
    let kept = bench.run("test -L link && test -x real").await?.1 == 0;
    require(kept, "an update must write through a link, and keep the file's mode")?;
    bench.commit(vec![FileChange::Delete { path: bench.path("link"), old: None }]).await?;
    same("a deleted link and its file", bench.texts(&["link", "real"]).await?, "- exit 2")
}

async fn restore(bench: &Bench) -> Checked {
    // Not every user can give a file away, nor every system set an attribute.
    let script = "printf old > file; chown 4321:4400 file; setfattr -n user.tag -v kept file; chmod 750 file";
    same("the end of the set-up", bench.run(script).await?.1, 0)?;
    let (environment, path) = (&bench.environment, bench.path("file"));
    // Without a mode, a deleted file is simply created again.
    let Some(before) = environment.attributes(&path).await.map_err(failed("`attributes`"))? else {
        return Ok(());
    };
    same("the mode", before.mode, 0o750)?;
    let restoration = FileChange::Restore { path: path.clone(), new: "old".into(), mode: 0o750 };
    let over = bench.commit(vec![restoration.clone()]).await;
    require(over.is_err(), "a commit that restores a file that exists must fail")?;

    let deletion = FileChange::Delete { path: path.clone(), old: None };
    bench.commit(vec![deletion.clone(), restoration.clone()]).await?;
    let found = environment.attributes(&path).await.map_err(failed("`attributes`"))?;
    same("a restored file's mode", found.map(|found| found.mode), Some(0o750))?;

    let earlier = [(path.clone(), before.clone())].into();
    let restored = environment.commit_restoring(&bench.call, vec![deletion, restoration], earlier).await;
    restored.map_err(failed("`commit_restoring`"))?;
    let found = environment.attributes(&path).await.map_err(failed("`attributes`"))?;
    same("a restored file's attributes", found, Some(before))?;
    same("a restored file", bench.texts(&["file"]).await?, "old")
}

async fn prune(bench: &Bench) -> Checked {
    same("the end of the set-up", bench.run("mkdir idle").await?.1, 0)?;
    let files = ["gone/deep/a", "used/a", "unnamed/a"];
    bench.commit(files.iter().chain(&["used/b"]).map(|name| bench.creation(name, "")).collect()).await?;
    let prunings =
        ["gone", "gone/deep", "used", "idle"].map(|name| FileChange::Prune { path: bench.path(name) });
    let deletions = files.map(|name| FileChange::Delete { path: bench.path(name), old: None });
    bench.commit(deletions.into_iter().chain(prunings).collect()).await?;
    let left = bench.run("echo * used/*").await?.0;
    same("what is left", String::from_utf8_lossy(&left).trim(), "idle marker unnamed used used/b")
}

async fn search(bench: &Bench) -> Checked {
    let late = format!("{}\0\npin\n", "hay\n".repeat(50_000));
    let files = [
        (".gitignore", "ignored\n"),
        ("binary", "\0\npin\n"),
        ("ignored", "pin\n"),
        ("late.txt", late.as_str()),
        ("src/a.rs", "hay\r\na pin\r\npin"),
    ];
    bench.commit(files.map(|(name, content)| bench.creation(name, content)).into()).await?;
    // A pattern, a glob and a limit, with the hits and their total.
    let cases = [
        (Some("pin$"), None, 9, "late.txt:50002:0:pin src/a.rs:2:2:a pin src/a.rs:3:0:pin", 3),
        (Some("p.n"), Some("*.rs"), 1, "src/a.rs:2:2:a pin", 2),
        (None, Some("src"), 9, "src/a.rs:0:0:", 1),
        (None, Some("!*.*"), 9, "binary:0:0:", 1),
    ];
    for (pattern, glob, max_hits, expected, total) in cases {
        let (root, what) = (bench.folder(), format!("the hits of {pattern:?} in {glob:?}"));
        let mut query = FileQuery::new(&root, max_hits);
        (query.pattern, query.glob) = (pattern.map(String::from), glob.map(String::from));
        let found = match bench.environment.search(query).await {
            // The model is then told to use a command.
            Err(EnvironmentError::Io(error)) if error.kind() == ErrorKind::Unsupported => return Ok(()),
            found => found.map_err(failed("`search`"))?,
        };
        let hits = found.hits.iter().map(|hit| {
            let path = hit.path.strip_prefix(&root).unwrap_or(&hit.path);
            format!("{}:{}:{}:{}", path.display(), hit.line, hit.column, hit.text)
        });
        same(&what, (Vec::from_iter(hits).join(" ").as_str(), found.total), (expected, total))?;
    }
    Ok(())
}
