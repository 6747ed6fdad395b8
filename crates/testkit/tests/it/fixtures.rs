use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use toolyard_testkit::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_sleep_ends_when_the_clock_has_been_moved_far_enough() {
    let clock = TestClock::at(0);
    let shared = clock.shared();
    let mut sleep = shared.sleep(2 * MINUTE);
    assert!(sleep.as_mut().now_or_never().is_none());
    clock.wait_for_sleeps(1).await;

    clock.advance(MINUTE);
    assert!(sleep.as_mut().now_or_never().is_none());
    clock.advance(MINUTE);
    assert!(sleep.now_or_never().is_some());
    assert_eq!(shared.now(), std::time::UNIX_EPOCH + 2 * MINUTE);
}

#[tokio::test]
async fn a_skipping_clock_moves_by_each_sleep() {
    let clock = TestClock::at(0).skipping_sleeps();
    assert!(clock.sleep(MINUTE).now_or_never().is_some());
    assert_eq!((clock.now(), clock.sleeps()), (std::time::UNIX_EPOCH + MINUTE, vec![MINUTE]));
}

fn two_calls(tool: impl ToolExecutor) -> Thread {
    let calls = Reply::call("meet", json!({})).and(Reply::call("meet", json!({})));
    let model =
        ScriptedModel::new([calls, Reply::from_fn(|request| Reply::text(request.outputs().join(" ")))]);
    Agent::builder(model).tool(tool).build().unwrap().thread()
}

#[tokio::test]
async fn parallel_calls_meet_at_a_barrier() {
    let answer = two_calls(Barrier::new(2).tool("meet").parallel()).run("Go").await.unwrap();
    assert_eq!(answer.text, "met met");
}

#[tokio::test(start_paused = true)]
async fn serial_calls_stay_at_a_barrier_until_it_is_released() {
    let barrier = Barrier::new(2);
    let thread = two_calls(barrier.tool("meet"));
    let mut turn = pin!(thread.run("Go"));

    // Paused time moves only when nothing else can.
    assert!(tokio::time::timeout(MINUTE, &mut turn).await.is_err());
    assert_eq!(barrier.arrivals(), ["call_1"]);
    barrier.release();
    assert_eq!(turn.await.unwrap().text, "met met");
}

#[tokio::test]
async fn a_cancelled_call_is_not_there_to_be_met() {
    let barrier = Barrier::new(2);
    assert!(barrier.wait("dropped").now_or_never().is_none());
    let mut second = pin!(barrier.wait("second"));
    assert!(second.as_mut().now_or_never().is_none());
    assert!(barrier.wait("third").now_or_never().is_some());
    assert!(second.now_or_never().is_some());
}
