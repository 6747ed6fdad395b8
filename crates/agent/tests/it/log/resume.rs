use super::*;

#[tokio::test]
async fn format_1_opens() {
    let thread = Disk::holding(FORMAT_1).resume().await.unwrap();
    let history = thread.history();
    assert_eq!(history.len(), 7);
    assert_eq!(history.get(0).unwrap().item, ResponseItem::user("A summary."));
    assert_eq!(history.get(1).unwrap().provider.as_deref(), Some("openai"));
    assert_eq!(outputs(&history), [r#"a "pong""#, r#"b "refused""#]);
    assert!(history.get(5).unwrap().failed);
    assert_eq!(thread.tokens_left(), Some(98_800));
    assert_eq!(state(&thread).get("notes.count"), Some(json!(2)));
    assert!(thread.context().has_outside_content());
}

#[tokio::test]
async fn a_thread_comes_back_whole_on_another_provider() {
    let disk = Disk::new();
    let thread = disk.start([
        Reply::reasoning("Hm.").and(call("ping")).and(call("nothing")).usage(900, 50),
        call("ping").usage(1000, 20),
        done(),
    ]);
    thread.run("Go.").await.unwrap();
    let kept = state(&thread);
    kept.set("notes.last", json!({"n": 1})).await.unwrap();
    let before = (thread.history(), thread.tokens_left());
    drop(thread);

    let mut provider = model([]).provider().clone();
    provider.id = "other".into();
    let other = model([call("ping").id("call_1"), done()]).with_provider(provider);
    let thread = disk.agent(&other).resume("t").await.unwrap();
    assert_eq!((thread.id(), (thread.history(), thread.tokens_left())), ("t", before));
    assert_eq!(state(&thread).get("notes.last"), Some(json!({"n": 1})));
    assert!(kept.set("notes.last", json!(0)).await.unwrap_err().to_string().contains("closed"));
    thread.run("More.").await.unwrap();
    let after = thread.history();
    assert_eq!(outputs(&after).len(), 4);
    drop(thread);
    assert_eq!(disk.resume().await.unwrap().history(), after);
}

#[tokio::test]
async fn a_given_history_and_a_new_window_are_recorded() {
    let disk = Disk::new();
    let agent = disk.agent(&model([done(), call("reset").usage(5000, 10), done()]));
    let past = History::from_iter([ResponseItem::user("Before.")]);
    let mut thread = agent.thread_options().id("t").history(past).start();
    for (input, len) in [("One.", 3), ("Two.", 2)] {
        thread.run(input).await.unwrap();
        let before = (thread.history(), thread.tokens_left());
        assert_eq!(before.0.len(), len);
        drop(thread);
        thread = agent.resume("t").await.unwrap();
        assert_eq!((thread.history(), thread.tokens_left()), before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_keeps_a_fast_output_and_never_repeats_its_slow_sibling() {
    let disk = Disk::new();
    let thread = disk.start([call("hang").and(call("nothing")).and(Reply::hang())]);
    let _turn = thread.start("Go.");
    settle().await;
    let crashed = Disk::holding(disk.bytes());

    let thread = crashed.resume().await.unwrap();
    let first = thread.history();
    let said = outputs(&first);
    assert!(said[0].starts_with("call_1 \"interrupted, outcome unknown"), "{said:?}");
    assert!(said[1].starts_with("call_2") && said[1].contains("nothing"), "{said:?}");
    drop(thread);
    let thread = crashed.resume().await.unwrap();
    assert_eq!(thread.history(), first);
    // `hang` would never end.
    soon(thread.run("Go on.")).await.unwrap();
    let second = thread.history();
    drop(thread);
    assert_eq!(crashed.resume().await.unwrap().history(), second);
}

#[tokio::test]
async fn what_is_nested_too_deep_to_read_does_not_spoil_the_log() {
    let deep = (0..127).fold(json!(1), |value, _| json!([value]));
    let disk = Disk::new();
    let thread =
        disk.start([Reply::item(ResponseItem::Other(json!({"type": "odd", "deep": deep}))).and(done())]);
    thread.run("Go.").await.unwrap();
    let error = state(&thread).set("deep", deep).await.unwrap_err();
    assert!(error.to_string().contains("nested"), "{error}");
    assert_eq!(state(&thread).get("deep"), None);
    drop(thread);
    assert_eq!(disk.resume().await.unwrap().history().len(), 3);
}

#[tokio::test]
async fn without_a_store_state_lasts_and_nothing_resumes() {
    let agent = agent(&model([])).build().unwrap();
    let thread = agent.thread();
    state(&thread).set("k", json!(1)).await.unwrap();
    assert_eq!((state(&thread).get("k"), state(&agent.thread()).get("k")), (Some(json!(1)), None));
    assert_eq!(agent.resume(thread.id()).await.unwrap_err(), LogError::NoStore);
}
