use std::time::Duration;

use toolyard_agent::{Thread, TurnError};
use toolyard_extension_api::{CallOutcome, json};
use toolyard_testkit::{Reply, ScriptedModel, TestClock};

use crate::{call, with_every_gate_open};

fn thread(model: &ScriptedModel, clock: &TestClock) -> Thread {
    with_every_gate_open(model).capability(clock.shared()).build().unwrap().thread()
}

#[tokio::test]
async fn a_call_after_a_sleep_sees_the_later_time() {
    let now = || Reply::call("clock.curr_time", json!({}));
    let sleep = Reply::call("clock.sleep", json!({"duration_ms": 61_500}));
    let model = ScriptedModel::new([now().and(sleep).and(now()), Reply::text("Done.")]);
    thread(&model, &TestClock::at(1_709_251_199).skipping_sleeps()).run("Wait").await.unwrap();
    assert_eq!(
        model.request(1).outputs(),
        [
            "It is 2024-02-29 23:59:59 UTC.",
            "Wall time: 61.5000 seconds\nSleep completed.",
            "It is 2024-03-01 00:01:00 UTC."
        ]
    );
}

#[tokio::test]
async fn a_script_gets_the_time_as_a_field_and_the_sleep_as_text() {
    let thread = thread(&ScriptedModel::default(), &TestClock::at(0).skipping_sleeps());
    let now = call(&thread, "clock.curr_time", json!({})).await;
    assert_eq!(now.value, Some(json!({"current_time": "1970-01-01 00:00:00 UTC"})));
    let slept = call(&thread, "clock.sleep", json!({"duration_ms": 43_200_000})).await;
    assert_eq!(slept.value, Some(json!("Wall time: 43200.0000 seconds\nSleep completed.")));
}

#[tokio::test]
async fn without_a_lent_clock_the_time_is_the_systems() {
    let thread = with_every_gate_open(&ScriptedModel::default()).build().unwrap().thread();
    let sentence = || jiff::Timestamp::now().strftime("It is %F %T UTC.").to_string();
    let (before, told, after) =
        (sentence(), call(&thread, "clock.curr_time", json!({})).await.text(), sentence());
    assert!(before <= told && told <= after, "{told}");
}

#[tokio::test]
async fn a_sleep_out_of_range_is_refused() {
    let clock = TestClock::default().skipping_sleeps();
    let thread = thread(&ScriptedModel::default(), &clock);
    for duration in [0.0, -5.0, 0.5, 43_200_001.0, 1e300] {
        let report = call(&thread, "clock.sleep", json!({"duration_ms": duration})).await;
        assert_eq!(report.text(), "duration_ms must be between 1 and 43200000");
        assert_eq!(report.outcome, CallOutcome::Failed);
    }
    assert_eq!(clock.sleeps(), [Duration::ZERO; 0]);
}

#[tokio::test]
async fn a_cancel_ends_a_sleep() {
    let model =
        ScriptedModel::new([Reply::call("clock.sleep", json!({"duration_ms": 1000})), Reply::text("Hi.")]);
    let clock = TestClock::default();
    let thread = thread(&model, &clock);
    let turn = thread.start("Wait");
    let cancel = turn.cancellation();
    let (result, ()) = tokio::join!(turn.finish(), async {
        clock.wait_for_sleeps(1).await;
        cancel.cancel();
    });
    assert!(matches!(result, Err(TurnError::Cancelled)));
    thread.run("Hello").await.unwrap();
    assert!(model.request(1).outputs()[0].starts_with("aborted by user"));
}
