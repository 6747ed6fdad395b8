//! Tools that call tools.

use futures::future::join_all;
use serde_json::Value;
use toolyard_core::PlannerBuilder;
use toolyard_extension_api::*;

use super::rig::*;

/// Makes each of `calls` at once, and answers with their results. With `then`, it does not wait for them.
async fn script(call: ToolInvocation) -> Handled {
    let input: Value = call.arguments()?;
    let start = |made: &Value| {
        call.call_tool(NestedCall::new(made[0].as_str().unwrap(), made[1].clone()).with_cell_id("7"))
    };
    let results: Vec<_> = input["calls"].as_array().unwrap().iter().map(start).collect();
    if let Some(then) = input["then"].as_str() {
        pass(1).await;
        if then == "detach" {
            tokio::spawn(join_all(results));
        }
        return Ok(ToolOutput::text("left"));
    }
    let results = join_all(results).await.into_iter();
    Ok(ToolOutput::json(
        results
            .map(|result| {
                result.map_or_else(
                    |error| json!({"error": error.to_string()}),
                    |output| output.value.to_value(),
                )
            })
            .collect::<Value>(),
    ))
}

/// `exec` is closed to scripts, as in code mode, and claims nothing. `relay` is open, and serial.
pub(super) fn scripting() -> PlannerBuilder {
    tools()
        .tool(Toy::new(function("exec"), script).with(|toy| {
            (toy.exposure, toy.claims) = (ToolExposure::DirectModelOnly, Some(Claims::nothing()))
        }))
        .tool(Toy::new(function("relay"), script))
        .tool(Toy::actor("hidden").with(|toy| toy.exposure = ToolExposure::Hidden))
        .tool(Toy::actor("deferred").with(|toy| toy.exposure = ToolExposure::Deferred))
}

async fn exec(rig: &mut Rig, calls: Value) -> Value {
    serde_json::from_str(&rig.answer(call("x", "exec", json!({"calls": calls}))).await).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_takes_the_whole_pipeline_under_a_serial_parent() {
    let mut rig = Rig::new(scripting().hook(Guard::default()));
    assert_eq!(exec(&mut rig, json!([["serial", {}]])).await, json!([{"typed": true}]));
    let mut lines = rig.log.lines();
    lines.retain(|line| line.contains("x/1"));
    assert_eq!(lines, ["start x/1", "pre x/1", "run x/1", "post x/1", "finish x/1 completed"]);
    let source = json!({"type": "nested", "parent_call_id": "x", "cell_id": "7"});
    assert_eq!(json!(rig.events()[1])["source"], source);
    assert_eq!(ids(rig.history.iter()), ["x", "x"]);
}

#[tokio::test(start_paused = true)]
async fn a_script_gets_the_typed_result_or_an_error() {
    let closed = |tool| json!({"error": format!("unsupported call: {tool} cannot be called from a script or another tool")});
    for (tool, input, expected) in [
        ("serial", json!(null), json!({"typed": true})),
        ("deferred", json!({}), json!({"typed": true})),
        ("shout", json!("hi"), json!("hi")),
        ("serial", json!({"post": "replace"}), json!("redacted")),
        ("serial", json!({"then": "unsuccessful"}), json!(0)),
        ("serial", json!({"post": "block"}), json!({"error": "Withheld: it holds a secret."})),
        ("serial", json!({"pre": "block"}), json!({"error": "Blocked: not today."})),
        ("serial", json!({"then": "error"}), json!({"error": "Tool call failed: disk full"})),
        (
            "serial",
            json!(3),
            json!({"error": "failed to parse function arguments: expected a JSON object, and got 3"}),
        ),
        ("shout", json!({}), json!({"error": "`shout` takes a string"})),
        ("nothing", json!({}), json!({"error": "unsupported call: nothing"})),
        ("exec", json!({"calls": []}), closed("exec")),
        ("hidden", json!({}), closed("hidden")),
    ] {
        let mut rig = Rig::new(scripting().hook(Guard::default()));
        assert_eq!(exec(&mut rig, json!([[tool, input]])).await, json!([expected]));
    }
}

#[tokio::test(start_paused = true)]
async fn tools_call_tools_up_to_the_limit_on_depth() {
    for (depth, expected) in [(3, r#"{"typed":true}"#), (4, "only 3 levels deep")] {
        let limits = limits(|limits| (limits.max_nesting, limits.max_calls_in_flight) = (3, 1));
        let calls = (1..depth).fold(json!([["serial", {}]]), |calls, _| json!([["relay", {"calls": calls}]]));
        let result = exec(&mut Rig::new(scripting().limits(limits)), calls).await.to_string();
        assert!(result.contains(expected), "{result}");
    }
}

#[tokio::test(start_paused = true)]
async fn nested_calls_are_capped_apart_from_their_callers() {
    let mut rig = Rig::new(scripting());
    let calls = vec![json!(["parallel", {"ms": 10}]); 800];
    let mut calls = rig.submit([call("x", "exec", json!({"calls": calls}))]).await;
    pass(5).await;
    assert_eq!(rig.log.after("run x/").len(), 64);
    assert_eq!(texts(&drain(&mut calls).await)[0].matches("typed").count(), 800);
}

#[tokio::test(start_paused = true)]
async fn scripts_share_one_table_across_steps_and_end_with_the_turn() {
    let mut rig = Rig::new(scripting());
    for id in ["x", "y"] {
        let input = json!({"calls": [["serial", {"then": "hang"}]], "then": "detach"});
        assert_eq!(rig.answer(call(id, "exec", input)).await, "left");
    }
    pass(1000).await;
    assert_eq!(rig.log.after("run"), ["x", "x/1", "y"]);
    assert_eq!(rig.log.after("finish").len(), 2);
    rig.cancel.cancel();
    rig.planner.finish_turn(&rig.turn, TurnOutcome::Completed).await;
    assert_eq!([rig.log.after("finish x/1"), rig.log.after("finish y/2")], [["aborted"], ["aborted"]]);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_cancels_a_nested_call() {
    let mut rig = Rig::new(scripting());
    rig.answer(call("x", "exec", json!({"calls": [["tidy", {"then": "tidy"}]], "then": "drop"}))).await;
    pass(2000).await;
    assert_eq!([rig.log.after("tidied"), rig.log.after("finish x/1")], [["x/1"], ["aborted"]]);
}

#[tokio::test(start_paused = true)]
async fn a_script_cannot_swallow_a_nested_fatal_error() {
    let mut rig = Rig::new(scripting());
    let drained = rig.run([call("x", "exec", json!({"calls": [["serial", {"then": "fatal"}]]}))]).await;
    assert_eq!(ids(&drained.entries), ["x"]);
    let fatal = drained.fatal.unwrap();
    assert_eq!((fatal.tool, &*fatal.call_id), ("serial".into(), "x/1"));
}

#[tokio::test(start_paused = true)]
async fn an_untimed_wait_counts_for_neither_the_call_nor_its_caller() {
    let timeout = Some(std::time::Duration::from_millis(100));
    let mut rig = Rig::new(scripting().limits(limits(|limits| limits.call_timeout = timeout)));
    let within = exec(&mut rig, json!([["serial", {"ms": 40, "untimed_ms": 60_000}]])).await;
    assert_eq!(within, json!([{"typed": true}]));
    let past = rig.answer(call("a", "serial", json!({"ms": 60, "untimed_ms": 60_000}))).await;
    assert!(past.starts_with("Tool call timed out after 0.1s"), "{past}");
}
