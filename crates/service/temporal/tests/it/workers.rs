use std::time::Duration;

use toolyard_testkit::{Decision, FileStore, ModelErrorKind, Reply, ThreadStatus};

use crate::support::{QUEUE, Running, Shop, echo, refund, slow, waiting};

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_stops_finishes_the_step_and_another_goes_on() {
    let shop = Shop::open(&[], [slow(), echo()]).await;
    let first = Running::of(shop.worker());
    let turn = shop.start("Work.").await;
    shop.pause.reached().await;
    first.0.cancel();
    // The stop has reached the turn once the worker's polls have ended.
    shop.server.command(&["task-queue", "describe", "-t", QUEUE]).unwrap();
    shop.pause.release();
    first.stop().await;
    assert_eq!(
        (shop.threads.summary("t").await.unwrap().status, shop.model.remaining()),
        (ThreadStatus::Unfinished, 1)
    );

    let second = Running::of(shop.worker());
    assert_eq!((turn.result().await.unwrap().text, shop.ran()), ("finished".into(), vec!["slow".into()]));
    second.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_outlasts_the_grace_is_not_repeated_or_blamed_on_the_user() {
    let shop = Shop::open(&[], [slow(), echo()]).await;
    let first = Running::of(shop.worker().grace(Duration::from_millis(100)));
    let turn = shop.start("Work.").await;
    shop.pause.reached().await;
    first.stop().await;
    let second = Running::of(shop.worker());
    let text = turn.result().await.unwrap().text;
    let last = shop.model.last_request().outline().join("\n");
    assert!(text != "finished" && !last.contains("user stopped") && !last.contains("by user"), "{last}");
    assert_eq!(shop.ran(), ["slow"]);
    second.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_with_another_disk_does_not_run_a_turn_again() {
    let (shop, disks) = (Shop::open(&[], [slow(), Reply::text("Done.")]).await, tempfile::tempdir().unwrap());
    let on_disk = |name: &str| {
        let agent = shop.agent().thread_store(FileStore::new(disks.path().join(name)));
        Running::of(shop.temporal.worker(agent.build().unwrap(), QUEUE).grace(Duration::from_millis(100)))
    };
    let first = on_disk("a");
    let turn = shop.start("Work.").await;
    shop.pause.reached().await;
    first.stop().await;
    let stranger = on_disk("b");
    while !shop
        .server
        .command(&["workflow", "describe", "-w", "toolyard-t"])
        .unwrap()
        .contains("no saved thread")
    {}
    stranger.stop().await;
    let back = on_disk("a");
    assert_eq!((turn.result().await.unwrap().text, shop.ran()), ("Done.".into(), vec!["slow".into()]));
    back.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_has_to_replay_the_turn_takes_the_answer() {
    let shop = Shop::open(&[], [refund("a"), echo()]).await;
    let first = Running::of(shop.worker());
    let turn = shop.start("Refund.").await;
    waiting(&turn).await;
    first.stop().await;
    let second = Running::of(shop.worker());
    turn.answer("call_1", Decision::Allow).await.unwrap();
    assert_eq!(turn.result().await.unwrap().text, "refunded");
    second.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_outlives_an_outage_of_the_server_that_times_its_try_out() {
    let shop = Shop::open(&[], [slow(), echo()]).await;
    let (failures, mut heard) = tokio::sync::mpsc::unbounded_channel();
    let worker = Running::of(shop.worker().on_failure(move |_, cause| _ = failures.send(cause.to_owned())));
    let turn = shop.start("Work.").await;
    shop.pause.reached().await;
    // A heartbeat that has queued up may reach the server before its own timer does.
    let mut failure = None;
    for _ in 0..6 {
        shop.server.freeze_for(Duration::from_secs(12)).unwrap();
        failure = tokio::time::timeout(Duration::from_secs(6), heard.recv()).await.ok().flatten();
        if failure.is_some() {
            break;
        }
    }
    assert!(failure.unwrap().contains("in use"));
    assert!(heard.recv().await.unwrap().contains("it is tried again"));
    shop.pause.release();
    assert_eq!(turn.result().await.unwrap().text, "finished");
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_of_the_provider_are_counted_from_try_to_try() {
    let shop = Shop::open(&[], [Reply::refuse(ModelErrorKind::RateLimit, "busy").repeated()]).await;
    let worker = Running::of(shop.worker());
    shop.start("Work.").await;
    let describe = || shop.server.command(&["workflow", "describe", "-w", "toolyard-t"]).unwrap();
    let seen = std::iter::repeat_with(describe).find(|_| shop.model.requests().len() > 2).unwrap();
    assert!(seen.contains(r#""count":2"#) || seen.contains(r#""count":3"#), "{seen}");
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workflow_that_is_terminated_lets_go_of_its_call_and_its_thread() {
    let shop = Shop::open(&[], [slow(), echo()]).await;
    let worker = Running::of(shop.worker());
    shop.start("Work.").await;
    shop.pause.reached().await;
    shop.server.command(&["workflow", "terminate", "-w", "toolyard-t"]).unwrap();
    assert!(shop.start("And?").await.result().await.unwrap().text.contains("outcome unknown"));
    worker.stop().await;
}
