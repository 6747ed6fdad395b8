//! The gate.

use std::sync::Arc;

use tokio::sync::Barrier;
use toolyard_extension_api::*;

use super::rig::*;

fn meeting(parties: usize) -> Toy {
    let barrier = Arc::new(Barrier::new(parties));
    let meet = move |_| {
        let barrier = Arc::clone(&barrier);
        async move {
            barrier.wait().await;
            Ok(ToolOutput::text("met"))
        }
    };
    Toy::new(function("meet"), meet).parallel()
}

fn numbered(count: usize, tool: &str, input: &str) -> Vec<ResponseItem> {
    (0..count).map(|n| call(&n.to_string(), tool, input)).collect()
}

#[tokio::test(start_paused = true)]
async fn parallel_calls_meet_at_a_barrier() {
    for parties in [2, 64] {
        let mut rig = Rig::new(tools().tool(meeting(parties)));
        assert_eq!(texts(&rig.run(numbered(parties, "meet", "{}")).await), vec!["met"; parties]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_serial_call_excludes_all_others_and_is_not_overtaken() {
    let mut rig = Rig::new(tools());
    let calls = [("a", "parallel", 20), ("b", "parallel", 10), ("c", "serial", 10), ("d", "parallel", 1)];
    let _ = rig.run(calls.map(|(id, tool, ms)| call(id, tool, json!({"ms": ms})))).await;
    let mut lines = rig.log.lines();
    lines.retain(|line| !line.starts_with("start"));
    assert_eq!(
        lines.join(", ").replace(" completed", ""),
        "run a, run b, finish b, finish a, run c, finish c, run d, finish d"
    );
}

#[tokio::test(start_paused = true)]
async fn calls_finishing_b_c_a_are_recorded_a_b_c() {
    let mut rig = Rig::new(tools());
    let _ = rig
        .run([("a", 30), ("b", 10), ("c", 20)].map(|(id, ms)| call(id, "parallel", json!({"ms": ms}))))
        .await;
    assert_eq!(rig.log.after("finish"), ["b completed", "c completed", "a completed"]);
    assert_eq!(ids(rig.history.iter()), ["a", "b", "c", "a", "b", "c"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_thousand_serial_calls_run_in_call_order_on_many_threads() {
    // From a worker, whose newest task runs first, and whose scheduling budget runs out.
    let run = tokio::spawn(async {
        let mut rig = Rig::new(tools());
        let _ = rig.run(numbered(1000, "serial", "{}")).await;
        rig.log.lines()
    });
    let expected =
        (0..1000).flat_map(|n| [format!("start {n}"), format!("run {n}"), format!("finish {n} completed")]);
    assert!(run.await.unwrap().into_iter().eq(expected), "the calls overlapped or ran out of order");
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_cap_queue_and_stay_in_order() {
    for (cap, expected) in [(None, 64), (Some(3), 3), (Some(0), 1)] {
        let limits = limits(|limits| limits.max_calls_in_flight = cap.unwrap_or(limits.max_calls_in_flight));
        let mut rig = Rig::new(tools().limits(limits));
        let drained = rig.run(numbered(800, "parallel", r#"{"ms": 5}"#)).await;
        assert!(texts(&drained).into_iter().eq((0..800).map(|n| format!("done {n}"))));
        let (mut running, mut peak) = (0, 0);
        for line in rig.log.lines() {
            running += i32::from(line.starts_with("run")) - i32::from(line.starts_with("finish"));
            peak = peak.max(running);
        }
        assert_eq!(peak, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_drain_loses_nothing() {
    let mut rig = Rig::new(tools());
    let mut calls = rig.submit([call("a", "serial", "{}"), call("b", "serial", json!({"ms": 20}))]).await;
    tokio::select! {
        _ = calls.drain() => panic!("b is still running"),
        () = pass(10) => {}
    }
    assert_eq!(texts(&drain(&mut calls).await), ["done a", "done b"]);
}
