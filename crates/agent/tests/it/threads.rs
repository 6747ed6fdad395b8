//! Threads as data.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use toolyard_testkit::*;

use crate::support::*;

fn stored(replies: impl IntoIterator<Item = Reply>) -> (TempDir, AgentBuilder, ScriptedModel) {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new(replies));
    let agent = agent(&model).thread_store(FileStore::new(folder.path()));
    (folder, agent, model)
}

struct KeepLast;

#[async_trait]
impl Compactor for KeepLast {
    async fn compact(&self, _: &Compaction) -> Result<History, CompactionError> {
        Ok(History::from_iter([ResponseItem::user("So far, so good.")]))
    }
}

#[tokio::test]
async fn a_list_shows_every_thread_even_one_that_runs_is_old_or_is_damaged() {
    let (folder, agent, model) = stored([done().usage(30, 4), call("hang")]);
    let agent = agent.build().unwrap();
    fs::write(folder.path().join("old.jsonl"), include_str!("../fixtures/format-1.jsonl")).unwrap();
    fs::write(folder.path().join("bad.jsonl"), "my notes\nand more\n").unwrap();
    agent.thread_options().id("a").folder("/one").start().run("First.").await.unwrap();
    let _running = agent.thread_options().id("b").folder("/two").start().start("Second.");
    model.wait_for_request(1).await;

    let threads = agent.threads().unwrap();
    let mut listed = threads.list().await.unwrap();
    listed.sort_by(|a, b| a.id.cmp(&b.id));
    let rows: Vec<_> = listed
        .iter()
        .map(|t| (&*t.id, t.folder.as_deref(), &*t.first_prompt, t.status, t.usage.total()))
        .collect();
    assert_eq!(
        rows,
        [
            ("a", Some("/one"), "First.", ThreadStatus::Completed, 34),
            ("b", Some("/two"), "Second.", ThreadStatus::Unfinished, 0),
            ("bad", None, "", ThreadStatus::Unreadable, 0),
            ("old", None, "Forgotten.", ThreadStatus::Completed, 0),
        ]
    );
    assert!(listed.iter().all(|thread| thread.updated_at > 0));
    assert_eq!(threads.last_in(Path::new("/one")).await.unwrap().unwrap().id, "a");
    assert_eq!(threads.last_in(Path::new("/three")).await, Ok(None));
    assert!(matches!(threads.delete("b").await, Err(LogError::InUse(_))));
}

#[tokio::test(start_paused = true)]
async fn a_transcript_has_what_the_live_turns_showed_also_after_a_compaction() {
    let broken = Reply::text("Void.").and(Reply::cut());
    let (_folder, agent, _) =
        stored([Reply::text("Looking.").and(call("ping")), broken, done(), call("broken")]);
    let agent = agent.compactor(KeepLast).build().unwrap();
    let thread = agent.thread();
    let first = thread.start("One.");
    let id = first.id().to_owned();
    first.finish().await.unwrap();
    thread.compact().await.unwrap().unwrap();
    let error = thread.run("Two.").await.unwrap_err();

    let transcript = agent.threads().unwrap().transcript(thread.id()).await.unwrap();
    assert_eq!(transcript.summary, thread.summary());
    assert_eq!((&transcript.turns[0].id, &transcript.turns[1].error), (&id, &Some(error.to_string())));
    let ping = json!({"type": "call", "call_id": "call_1", "tool": {"name": "ping"}, "input": "{}", "output": "pong", "failed": false});
    let said = |kind, text| json!({"type": kind, "text": text});
    assert_eq!(
        json!(transcript.turns[0].items),
        json!([said("input", "One."), said("message", "Looking."), ping, said("message", "Done."), {"type": "compacted"}])
    );
}

#[tokio::test]
async fn a_fork_has_finished_turns_only_and_goes_its_own_way() {
    let (_folder, agent, model) =
        stored([Reply::text("A."), Reply::text("B."), call("hang"), done().repeated()]);
    let agent = agent.build().unwrap();
    let (thread, threads) = (agent.thread_options().id("t").folder("/one").start(), agent.threads().unwrap());
    for input in ["One.", "Two."] {
        thread.run(input).await.unwrap();
    }
    let _running = thread.start("Three.");
    model.wait_for_request(2).await;

    let whole = ["user: One.", "assistant: A.", "user: Two.", "assistant: B."];
    for (turns, kept) in [(Some(0), 0), (Some(1), 2), (Some(2), 4), (None, 4)] {
        let copy = agent.resume(&threads.fork("t", turns).await.unwrap()).await.unwrap();
        assert_eq!(copy.summary().folder.as_deref(), Some("/one"));
        copy.run("Else.").await.unwrap();
        assert_eq!(outline(&model), [&whole[..kept], &["user: Else."]].concat());
    }
    assert!(matches!(threads.fork("t", Some(3)).await, Err(LogError::TooFewTurns { finished: 2, .. })));
}

#[tokio::test]
async fn deleting_a_thread_takes_its_children_and_no_other() {
    let delegate = tool_fn("delegate", "Ask a child.", |_: NoArguments, call| async move {
        let child = call
            .capability::<dyn AgentSpawner>()
            .unwrap()
            .spawn(call.step(), ChildOptions::new("worker"))
            .await?;
        child.run("Work.".into(), call.cancellation().clone()).await
    });
    let (_folder, agent, _) = stored([call("delegate"), done().repeated()]);
    let agent = agent.tool(delegate).build().unwrap();
    for id in ["t", "other"] {
        agent.thread_options().id(id).start().run("Go.").await.unwrap();
    }
    let threads = agent.threads().unwrap();
    assert_eq!(threads.list().await.unwrap().len(), 3);
    threads.delete("t").await.unwrap();
    assert_eq!(threads.list().await.unwrap().iter().map(|thread| &*thread.id).collect::<Vec<_>>(), ["other"]);
    assert!(matches!(threads.delete("t").await, Err(LogError::NotFound(_))));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_thread_that_is_dropped_can_be_resumed_at_once_whatever_it_was_doing() {
    let (folder, agent, _) =
        stored([Reply::from_fn(
            |request| if request.user_text() == "Hang." { call("hang") } else { done() },
        )
        .repeated()]);
    let agent = agent.build().unwrap();
    let mut thread = agent.thread_options().id("t").start();
    for round in 0..100 {
        if round % 2 == 0 {
            thread.run("Go.").await.unwrap();
        } else {
            drop(thread.start("Hang."));
        }
        drop(thread);
        thread = agent.resume("t").await.unwrap();
    }
    let (clone, running) = (thread.clone(), thread.start("Hang."));
    thread.close().await.unwrap();
    assert_eq!(running.finish().await, Err(TurnError::Cancelled));
    FileStore::new(folder.path()).open("t").await.unwrap();
    assert!(clone.run("More.").await.is_err());
}

#[tokio::test]
async fn a_resume_reads_nothing_before_the_last_checkpoint_and_forgets_no_id() {
    let big = tool_fn("big", "Say much.", |_: NoArguments, _| async {
        Ok(ToolOutput::text("x".repeat(300_000)).already_cut())
    });
    let ids = [call("big").id(""), call("big").id("call_0")];
    let (folder, agent, model) =
        stored(ids.iter().cloned().chain([done()]).chain(ids.clone()).chain([done()]));
    let agent = agent.tool(big).compactor(KeepLast).build().unwrap();
    let thread = agent.thread_options().id("t").start();
    thread.run("One.").await.unwrap();
    thread.context().capabilities().get::<dyn SavedState>().unwrap().set("k", json!(1)).await.unwrap();
    thread.compact().await.unwrap().unwrap();
    let before = (thread.history(), thread.summary());
    thread.close().await.unwrap();

    let path = folder.path().join("t.jsonl");
    let log = fs::read_to_string(&path).unwrap();
    // A torn checkpoint costs only time, and a whole one spares the reader all before it.
    for log in [log[..log.len() - 20].to_owned(), log.replacen("turn_started", "nonsense", 1)] {
        fs::write(&path, log).unwrap();
        let thread = agent.resume("t").await.unwrap();
        assert_eq!((thread.history(), thread.summary()), before);
        assert_eq!(thread.context().capabilities().get::<dyn SavedState>().unwrap().get("k"), Some(json!(1)));
    }
    agent.resume("t").await.unwrap().run("Two.").await.unwrap();
    assert!(
        outline(&model).ends_with(&["call call_ty3 big".into(), "output call_ty3".into()]),
        "{:?}",
        outline(&model)
    );
}
