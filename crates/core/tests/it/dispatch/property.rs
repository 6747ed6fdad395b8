//! Whatever tools, hooks and the host do, each call has one output and one outcome.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use toolyard_core::pair_calls;
use toolyard_extension_api::*;

use super::nested::scripting;
use super::rig::*;

/// Mostly the first, so that calls get far enough to meet the later faults.
fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    if rng.bool() { choices[0] } else { choices[rng.usize(..choices.len())] }
}

fn orders(rng: &mut Rng) -> Value {
    json!({
        "ms": rng.u64(..100),
        "then": pick(rng, &["answer", "refuse", "error", "unsuccessful", "fatal", "panic", "hang", "tidy"]),
        "pre": pick(rng, &["slow", "allow", "block", "panic", "hang", "error", "note"]),
        "post": pick(rng, &["keep", "slow", "block", "replace", "panic", "hang"]),
        "failed": pick(rng, &["see", "slow", "panic", "hang"]),
    })
}

fn item(rng: &mut Rng, number: usize) -> ResponseItem {
    let id = pick(rng, &[&format!("c{number}"), "", "same"]).to_owned();
    let tool = pick(rng, &["parallel", "serial", "tidy", "shout", "nothing"]);
    match rng.u8(..10) {
        0 => custom(&id, tool, pick(rng, &["text", ""])),
        1 => search(&id, json!({"query": pick(rng, &["hit", "fail"])})),
        2 => call(&id, tool, pick(rng, &["", "{", "[]"])),
        3 => call(&id, "exec", json!({"calls": [[tool, orders(rng)], ["serial", orders(rng)]]})),
        4 => ResponseItem::assistant("Meanwhile."),
        _ => call(&id, tool, orders(rng)),
    }
}

/// Gives the outcomes that were seen.
async fn trial(seed: u64) -> Vec<String> {
    let rng = &mut Rng::with_seed(seed);
    let limits = limits(|limits| {
        limits.call_timeout = Some(Duration::from_millis(300));
        limits.max_calls_in_flight = rng.u32(1..6);
    });
    let mut rig = Rig::new(scripting().hook(Guard { advisory: rng.bool() }).limits(limits));
    if rng.bool() {
        let (cancel, delay) = (rig.cancel.clone(), rng.u64(..800));
        tokio::spawn(async move {
            pass(delay).await;
            cancel.cancel();
        });
    }
    let mut calls = rig.submit([]).await;
    for number in 0..rng.usize(1..10) {
        rig.history.push(calls.submit(item(rng, number)));
        pass(rng.u64(..30)).await;
    }
    calls.stopped(if rng.bool() { StopReason::Finished } else { StopReason::TokenLimit });
    if rng.u8(..5) == 0 {
        drop(calls);
        pair_calls(&mut rig.history);
    } else {
        rig.history.extend(calls.drain().await.entries);
    }
    rig.cancel.cancel();
    rig.planner.finish_turn(&rig.turn, TurnOutcome::Completed).await;

    let of = |kind: fn(&ResponseItem) -> Option<PayloadKind>| -> Vec<_> {
        rig.history.items().filter_map(|item| Some((kind(item)?, item.call_id()?))).collect()
    };
    let made = of(ResponseItem::call_kind);
    assert_eq!(of(ResponseItem::output_kind), made, "seed {seed}");
    assert!(rig.history.iter().all(|entry| !text(entry).contains("debug output")), "seed {seed}");
    let (mut started, ran, finished) =
        (rig.log.after("start"), rig.log.after("run"), rig.log.after("finish"));
    let (mut ended, outcomes): (Vec<_>, Vec<_>) =
        finished.iter().filter_map(|line| line.split_once(' ')).unzip();
    started.sort();
    ended.sort();
    assert_eq!(ended, started, "seed {seed}");
    assert!(made.iter().all(|(_, id)| ended.contains(id)), "seed {seed}");
    assert_eq!(started.iter().filter(|id| !id.contains('/')).count(), made.len(), "seed {seed}");
    for ids in [&started, &ran] {
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len(), "seed {seed}");
    }
    let published =
        rig.events().iter().filter(|event| matches!(event.kind, EventKind::CallFinished(_))).count();
    assert_eq!(published, ended.len(), "seed {seed}");
    outcomes.into_iter().map(str::to_owned).collect()
}

#[tokio::test(start_paused = true)]
async fn each_call_has_one_output_in_order_and_one_terminal_outcome() {
    let mut outcomes = HashSet::new();
    for seed in 0..400 {
        let trial = tokio::time::timeout(Duration::from_secs(86_400), trial(seed)).await;
        outcomes.extend(trial.unwrap_or_else(|_| panic!("seed {seed} never ended")));
    }
    assert_eq!(outcomes, ["completed", "blocked", "failed", "aborted"].map(String::from).into());
}
