//! Cancels, time-outs and dropped runtimes.

use std::time::Duration;

use toolyard_core::pair_calls;
use toolyard_extension_api::*;

use super::rig::*;

#[tokio::test(start_paused = true)]
async fn a_cancel_keeps_finished_results_and_aborts_running_and_queued_calls() {
    let mut rig = Rig::new(tools());
    let hang = json!({"then": "hang"});
    let items = [call("a", "parallel", hang), call("b", "parallel", "{}"), call("c", "serial", "{}")];
    let mut calls = rig.submit(items).await;
    pass(1500).await;
    rig.cancel.cancel();
    let _ = calls.submit(call("d", "parallel", "{}"));
    let (aborted, late) = ("aborted by user after 1.5s", "aborted by user after 0.0s");
    assert_eq!(texts(&drain(&mut calls).await), [aborted, "done b", aborted, late]);
    assert_eq!(rig.log.after("run"), ["a", "b"]);
    let mut outcomes = rig.log.after("finish");
    outcomes.sort();
    assert_eq!(outcomes, ["a aborted", "b completed", "c aborted", "d aborted"]);
}

#[tokio::test(start_paused = true)]
async fn clean_up_is_awaited_if_the_tool_asks_and_for_a_bounded_time() {
    // The tool's clean-up takes one second.
    for (tool, patience, tidied, seconds) in
        [("tidy", 1100, 1, "2.0"), ("tidy", 900, 0, "1.9"), ("serial", 1100, 0, "1.0")]
    {
        let mut rig = Rig::new(
            tools().limits(limits(|limits| limits.cleanup_timeout = Duration::from_millis(patience))),
        );
        let mut calls = rig.submit([call("a", tool, json!({"then": "tidy"}))]).await;
        pass(1000).await;
        rig.cancel.cancel();
        assert_eq!(texts(&drain(&mut calls).await), [format!("aborted by user after {seconds}s")]);
        assert_eq!(rig.log.after("tidied").len(), tidied);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_hooks_neither_runs_a_call_nor_leaks_an_unchecked_result() {
    for (input, expected, outcome) in [
        (json!({"pre": "slow"}), "aborted by user", "a aborted"),
        (json!({"post": "slow"}), "done a", "a completed"),
        (
            json!({"post": "hang"}),
            "The call ran, but its result is withheld: the turn was cancelled",
            "a completed",
        ),
    ] {
        let mut rig = Rig::new(tools().hook(Guard::default()));
        let mut calls = rig.submit([call("a", "serial", input)]).await;
        pass(50).await;
        rig.cancel.cancel();
        let answer = texts(&drain(&mut calls).await).remove(0);
        assert!(answer.starts_with(expected), "{answer}");
        assert_eq!(rig.log.after("finish"), [outcome]);
        assert_eq!(rig.log.after("run").is_empty(), outcome == "a aborted");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_queued_call_slips_through_the_gate_as_a_cancel_spreads() {
    for _ in 0..30 {
        let mut rig = Rig::new(tools());
        let mut calls =
            rig.submit((0..300).map(|n| call(&n.to_string(), "serial", r#"{"then": "hang"}"#))).await;
        while rig.log.after("run").is_empty() {
            tokio::task::yield_now().await;
        }
        rig.cancel.cancel();
        let _ = drain(&mut calls).await;
        assert_eq!(rig.log.after("run"), ["0"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_out_counts_the_handlers_own_time_and_frees_the_gate() {
    let patient = Toy::actor("patient").with(|toy| toy.timeout = Some(Duration::from_secs(3)));
    let limits = limits(|limits| limits.call_timeout = Some(Duration::from_secs(1)));
    let mut rig = Rig::new(tools().tool(patient).limits(limits));
    let calls = [("a", "serial", 1001), ("b", "serial", 999), ("c", "patient", 3001), ("d", "patient", 2999)];
    let drained = rig.run(calls.map(|(id, tool, ms)| call(id, tool, json!({"ms": ms})))).await;
    let late =
        |limit| format!("Tool call timed out after {limit}s and was stopped. It may have taken effect.");
    assert_eq!(texts(&drained), [&late(1), "done b", &late(3), "done d"]);
    assert_eq!(rig.log.after("finish"), ["a failed", "b completed", "c failed", "d completed"]);
    let answer = rig.answer(call("e", "tidy", json!({"then": "tidy"}))).await;
    assert_eq!(answer, late(1) + " Its output so far:\nhalf");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_runtime_ends_its_calls_and_the_history_can_be_mended() {
    let mut rig = Rig::new(tools());
    let calls = rig.submit([call("a", "tidy", json!({"then": "tidy"})), call("b", "serial", "{}")]).await;
    pass(1).await;
    drop(calls);
    rig.planner.finish_turn(&rig.turn, TurnOutcome::Cancelled).await;
    assert_eq!([rig.log.after("run"), rig.log.after("tidied")], [["a"], ["a"]]);
    assert_eq!(rig.log.after("finish"), ["b aborted", "a aborted"]);
    assert!(!rig.cancel.is_cancelled());
    assert!(pair_calls(&mut rig.history));
    assert_eq!(ids(rig.history.iter()), ["a", "b", "a", "b"]);
}

#[test]
fn a_call_has_its_outcome_even_if_the_async_runtime_shuts_down() {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let mut rig = Rig::new(tools());
    let mut calls = runtime.block_on(rig.submit([call("a", "serial", json!({"then": "hang"}))]));
    runtime.block_on(pass(1));
    drop(runtime);
    assert_eq!(rig.log.after("finish"), ["a aborted"]);
    let drained = futures::FutureExt::now_or_never(calls.drain()).unwrap();
    assert!(texts(&drained)[0].contains("stopped without a result"));
}
