//! Nested calls at the gate.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use toolyard_testkit::*;

use super::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_serial_exec_calls_serial_tools_and_overlaps_parallel_ones() {
    let log = Log::default();
    let probe = Probe::new(
        agent().tool(ping("serial")).tool(Barrier::new(3).tool("meet").parallel()).observer(log.clone()),
    );
    assert_eq!(probe.plan().await.tool("exec").concurrency(), Concurrency::Serial);
    let all = "await Promise.all(['serial', 'meet', 'meet', 'meet', 'serial'].map(name => tools[name]()))";
    assert_eq!(value(&probe, all).await, json!(["pong", "met", "met", "met", "pong"]));
    assert_eq!(
        log.lines(),
        ["serial", "meet", "meet", "meet", "serial"].map(|name| format!("{name} completed"))
    );
}

#[tokio::test]
async fn the_cells_of_a_turn_share_one_gate() {
    let log = Log::default();
    let model = ScriptedModel::new([
        exec("const call = tools.held(); yield_control(); await call"),
        exec("// @exec: {\"yield_time_ms\": 200}\nawait tools.ping()"),
        Reply::call("wait", json!({"cell_id": "1", "terminate": true})),
        wait("2"),
        done(),
    ]);
    let agent = agent_of(&model, CodeMode::new()).tool(held("held", &Pause::new())).observer(log.clone());
    let outputs = turn(&model, agent).await.outputs();
    lines(&outputs[1], "running with cell ID 2");
    lines(&outputs[3], "completed");
    assert_eq!(log.lines(), ["held aborted", "ping completed"]);
}

#[tokio::test]
async fn a_direct_call_waits_for_the_same_serial_tool_in_a_yielded_script() {
    let (log, pause) = (Log::default(), Pause::new());
    let serial = tool_fn_with(
        (log.clone(), pause.clone()),
        "serial",
        "Work.",
        |(log, pause), _: NoArguments, _| async move {
            log.push("in".to_owned());
            pause.wait().await;
            log.push("out".to_owned());
            Ok("done")
        },
    );
    // It claims nothing, so it runs as soon as the call before it has had every chance to start.
    let release = tool_fn_with(pause, "release", "Release.", |pause, _: NoArguments, _| async move {
        pause.reached().await;
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
        pause.release();
        Ok("released")
    });
    let model = ScriptedModel::new([
        exec("const call = tools.serial(); yield_control(); await call"),
        Reply::call("serial", json!({})).and(Reply::call("release", json!({}))),
        wait("1"),
        done(),
    ]);
    let release = release.with_claims(|_: &NoArguments| Claims::nothing());
    turn(&model, agent_of(&model, CodeMode::new()).tool(serial).tool(release)).await;
    assert_eq!(log.lines(), ["in", "out", "in", "out"]);
}

/// Makes 800 calls at once to a tool that waits at a barrier. Gives their order of arrival and the most in flight.
async fn eight_hundred(parallel: bool, parties: usize) -> (Vec<String>, usize) {
    let (barrier, counts) = (Barrier::new(parties), Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]));
    let shared = (barrier.clone(), Arc::clone(&counts));
    let echo = tool_fn("echo", "Return the number.", move |input: Number, _| {
        let (barrier, counts) = shared.clone();
        async move {
            let [running, most] = &*counts;
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            barrier.wait(&input.n.to_string()).await;
            tokio::task::yield_now().await;
            running.fetch_sub(1, SeqCst);
            Ok(input.n)
        }
    });
    let mut limits = Limits::default();
    limits.max_calls_in_flight = 8;
    let probe = Probe::new(agent().limits(limits).tool(if parallel { echo.parallel() } else { echo }));
    let results =
        value(&probe, "await Promise.all(Array.from({length: 800}, (_, n) => tools.echo({n})))").await;
    assert_eq!(results, json!((0..800).collect::<Vec<_>>()));
    (barrier.arrivals(), counts[1].load(SeqCst))
}

#[tokio::test(flavor = "multi_thread")]
async fn many_calls_stay_within_the_cap_and_in_order() {
    assert_eq!(eight_hundred(false, 1).await, ((0..800).map(|n| n.to_string()).collect(), 1));
    let (arrivals, most) = eight_hundred(true, 8).await;
    assert_eq!(most, 8);
    // Calls that passed the gate together may reach the barrier in any order.
    assert!(arrivals.iter().enumerate().all(|(place, n)| n.parse::<usize>().unwrap() / 8 == place / 8));
}

#[tokio::test]
async fn waiting_for_a_tool_or_a_timer_is_not_cpu_time() {
    // The cell's thread is on the real clock, so the wait must really exceed the limit.
    let slow = tool_fn("slow", "Take a while.", |_: NoArguments, _| async {
        tokio::time::sleep(Duration::from_millis(400)).await;
        Ok(())
    });
    let code_mode = CodeMode::new().max_cpu_time(Duration::from_millis(300));
    let probe = Probe::new(agent_of(&ScriptedModel::default(), code_mode).tool(slow));
    let script = "await tools.slow(); await new Promise(resolve => setTimeout(resolve, 400));
        for (let i = 0; i < 3e4; i++); text('alive')";
    assert_eq!(printed(&probe, script).await, ["alive"]);
}
