//! Scripts that outlast their call.

use std::sync::Arc;
use std::time::Duration;

use toolyard_testkit::*;

use super::support::*;

const RUNNING: &str = "running with cell ID 1";

fn releasing(pause: &Pause, reply: Reply) -> Reply {
    let pause = pause.clone();
    Reply::from_fn(move |_| {
        pause.release();
        reply.clone()
    })
}

fn terminate(cell: &str) -> Reply {
    Reply::call("wait", json!({"cell_id": cell, "terminate": true}))
}

#[tokio::test]
async fn wait_gives_only_new_output_and_then_the_cell_is_closed() {
    let pause = Pause::new();
    let script = "text('one'); yield_control(); text(await tools.held())";
    let model =
        ScriptedModel::new([exec(script), releasing(&pause, wait("1")), wait("1"), wait("77"), done()]);
    let outputs = turn(&model, agent_of(&model, CodeMode::new()).tool(held("held", &pause))).await.outputs();
    assert_eq!(lines(&outputs[0], RUNNING), ["one"]);
    assert_eq!(lines(&outputs[1], "completed"), ["released"]);
    assert_has(&outputs[2], "exec cell 1 not found");
    assert_has(&outputs[3], "exec cell 77 not found");
}

#[tokio::test]
async fn a_cell_yields_when_its_time_is_up_and_wait_has_its_own_bounds() {
    let pause = Pause::new();
    let model = ScriptedModel::new([
        exec("// @exec: {\"yield_time_ms\": 1}\nawait tools.held(); text('x'.repeat(5000))"),
        Reply::call("wait", json!({"cell_id": "1", "yield_time_ms": 1})),
        releasing(&pause, Reply::call("wait", json!({"cell_id": "1", "max_tokens": 50}))),
        done(),
    ]);
    let outputs = turn(&model, agent_of(&model, CodeMode::new()).tool(held("held", &pause))).await.outputs();
    assert!(lines(&outputs[0], RUNNING).is_empty() && lines(&outputs[1], RUNNING).is_empty());
    let last = lines(&outputs[2], "completed").concat();
    assert!(last.len() < 500 && last.contains("truncated"), "{last}");
}

#[tokio::test]
async fn terminate_stops_a_busy_loop_and_aborts_nested_calls() {
    let log = Log::default();
    let model = ScriptedModel::new([
        exec("tools.held(); yield_control(); for (;;) try { for (;;); } catch {}"),
        terminate("1"),
        wait("1"),
        exec("text(await tools.refuse().catch(() => 'the gate is free'))"),
        done(),
    ]);
    let agent = agent_of(&model, CodeMode::new()).tool(held("held", &Pause::new())).observer(log.clone());
    let outputs = turn(&model, agent).await.outputs();
    lines(&outputs[1], "terminated");
    assert_has(&outputs[2], "exec cell 1 not found");
    assert_eq!(lines(&outputs[3], "completed"), ["the gate is free"]);
    assert_eq!(log.lines(), ["held aborted", "refuse failed"]);
}

#[tokio::test]
async fn a_notice_reaches_the_host_at_once_and_the_model_with_the_next_output() {
    let pause = Pause::new();
    let script = "notify('early'); await tools.held(); notify({late: true})";
    let model = ScriptedModel::new([exec(script), done()]);
    let agent = agent_of(&model, CodeMode::new()).tool(held("held", &pause)).build().unwrap();
    let mut turn = agent.thread().start("Go.");
    let mut notices = Vec::new();
    while let Some(event) = soon(turn.next_event()).await {
        if let EventKind::Notification(notice) = event.kind {
            notices.push(notice.text);
            pause.release();
        }
    }
    assert_eq!(notices, ["early", r#"{"late":true}"#]);
    assert_eq!(model.request(1).outline(), ["user: Go.", "call call_1 exec", "output call_1"]);
    notices.iter().for_each(|notice| assert_has(&model.request(1).output("call_1"), notice));
}

#[tokio::test]
async fn a_cell_ends_with_its_turn_and_holds_on_to_nothing() {
    for rest in ["await call", "for (;;);", "await new Promise(resolve => setTimeout(resolve, 3600000))"] {
        let script = format!("const call = tools.held(); yield_control(); {rest}");
        let model = ScriptedModel::new([exec(&script), done(), wait("1"), done()]);
        let (log, witness) = (Log::default(), Arc::new(()));
        let kept = Arc::downgrade(&witness);
        let agent = agent_of(&model, CodeMode::new().max_cpu_time(Duration::from_secs(3600)));
        let agent = agent.tool(held("held", &Pause::new())).observer(log.clone()).build().unwrap();
        let thread = agent.thread_options().data(witness).start();
        soon(thread.run("Go.")).await.unwrap();
        assert_eq!(log.lines(), ["held aborted"]);
        soon(thread.run("Again.")).await.unwrap();
        assert_has(&model.last_request().output("call_2"), "exec cell 1 not found");

        drop((thread, agent));
        soon(async {
            while kept.strong_count() > 0 {
                tokio::task::yield_now().await;
            }
        })
        .await;
    }
}

/// On a runtime of one thread, so a script that blocked the runtime would hang the test.
#[tokio::test]
async fn a_cancel_ends_a_script_wherever_it_is() {
    // The search makes about 10^12 comparisons inside one builtin, where no interrupt is looked for.
    for rest in ["await call", "for (;;);", "haystack.indexOf(needle)"] {
        let script = format!(
            "const haystack = 'a'.repeat(2e6), needle = 'a'.repeat(1e6) + 'b', call = tools.held(); {rest}"
        );
        let (pause, log) = (Pause::new(), Log::default());
        let model = ScriptedModel::new([exec(&script), exec("text('next')"), done()]);
        let agent = agent_of(&model, CodeMode::new()).tool(held("held", &pause)).observer(log.clone());
        let thread = agent.build().unwrap().thread();
        let turn = thread.start("Go.");
        soon(pause.reached()).await;
        turn.cancel();
        assert_eq!(soon(turn.finish()).await, Err(TurnError::Cancelled));
        assert_eq!(log.lines(), ["held aborted"]);

        soon(thread.run("Again.")).await.unwrap();
        let outputs = model.last_request().outputs();
        assert_has(&outputs[0], "aborted by user");
        assert_eq!(lines(&outputs[1], "completed"), ["next"]);
    }
}

#[tokio::test]
async fn only_so_many_cells_run_at_once() {
    let script = "yield_control(); await tools.held()";
    let model = ScriptedModel::new([
        exec(script),
        exec(script),
        exec("text(3)"),
        terminate("2"),
        exec("text(4)"),
        done(),
    ]);
    let agent = agent_of(&model, CodeMode::new().max_cells(2)).tool(held("held", &Pause::new()));
    let request = turn(&model, agent).await;
    lines(&request.output("call_2"), "running with cell ID 2");
    assert!(request.failed("call_3"));
    assert_has(&request.output("call_3"), "2 ");
    assert_has(&request.output("call_3"), "wait");
    assert_eq!(lines(&request.output("call_5"), "completed"), ["4"]);
}

#[tokio::test]
async fn exec_keeps_the_tool_contract() {
    Probe::new(agent()).check_contract("exec", [json!("text(await tools.ping())")]).await.unwrap();
}

/// The check gives each call a turn of its own, where no cell is alive, so its example cannot succeed.
#[tokio::test]
async fn wait_keeps_the_tool_contract_but_for_the_missing_cell() {
    let probe = Probe::new(agent());
    let error = probe.check_contract("wait", [json!({"cell_id": "1"})]).await.unwrap_err();
    assert_eq!(error.findings().len(), 1, "{error}");
    assert_has(&error.to_string(), "exec cell 1 not found");
    for (input, named) in [
        (json!({}), "cell_id"),
        (json!({"cell_id": "1", "terminate": "soon"}), "terminate"),
        (json!({"cell_id": "1", "colour": 1}), "colour"),
        (json!({"cell_id": "1", "yield_time_ms": 1e300, "max_tokens": 1e300}), "not found"),
    ] {
        assert_has(&probe.call("wait", input).await.text(), named);
    }
}
