//! What is accepted, refused and replayed of a call's input.

use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::rig::*;

const CUT_OFF: &str = "Tool call not run: the response ended before its input was complete.";

fn rig() -> Rig {
    let properties = json!({
        "n": {"type": "integer", "maximum": 5000},
        "ids": {"type": "array", "items": {"type": "integer"}},
        "text": {"type": "string"},
    });
    let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
    let bare = ToolSpec::function("bare", "A toy.", Schema::no_parameters());
    Rig::new(
        tools().tool(Toy::echo(with_schema("echo", schema))).tool(Toy::echo(bare)).hook(Guard::default()),
    )
}

#[tokio::test]
async fn what_can_mean_only_one_thing_is_normalised_before_hooks() {
    for (sent, received, replayed) in [
        ("", "{}", "{}"),
        (" \n", "{}", "{}"),
        ("null", "{}", "{}"),
        (r#"{"n":1000.0}"#, r#"{"n":1000}"#, r#"{"n":1000.0}"#),
        (r#"{"ids":"[1,2]"}"#, r#"{"ids":[1,2]}"#, r#"{"ids":"[1,2]"}"#),
        (r#"{"text":"[1,2]"}"#, r#"{"text":"[1,2]"}"#, r#"{"text":"[1,2]"}"#),
        (r#""{\"n\":1}""#, r#"{"n":1}"#, r#"{"n":1}"#),
    ] {
        let mut rig = rig();
        assert_eq!(rig.answer(call("a", "echo", sent)).await, received);
        assert_eq!(rig.log.after("saw echo"), [received]);
        assert_eq!(text(rig.history.get(0).unwrap()), replayed);
    }
}

#[tokio::test]
async fn bad_arguments_are_named_and_never_run() {
    let nest = |levels: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
    for (tool, sent, fault, kept) in [
        ("echo", r#"{"m":1}"#, "unknown field `m`", true),
        ("bare", r#"{"m":1}"#, "`m`", true),
        ("echo", r#"{"n":5001}"#, "`n`", true),
        ("echo", r#"{"ids":"one"}"#, "`ids`", true),
        ("echo", r#"{"ids":[1]"#, "Send one complete JSON object", false),
        ("echo", r#"{"n":1}{"n":2}"#, "Send one complete JSON object", false),
        ("echo", "[1]", "expected a JSON object", false),
        ("serial", &nest(128), "limit of 128 levels", false),
        ("serial", &nest(100_000), "limit of 128 levels", false),
    ] {
        let mut rig = rig();
        let answer = rig.answer(call("a", tool, sent)).await;
        assert!(
            answer.starts_with("failed to parse function arguments: ") && answer.contains(fault),
            "{answer}"
        );
        assert_eq!(text(rig.history.get(0).unwrap()), if kept { sent } else { "{}" });
        assert!(rig.log.after("run").is_empty());
    }
    assert_eq!(rig().answer(call("a", "serial", nest(127))).await, "done a");
}

#[tokio::test]
async fn the_check_comes_after_hooks() {
    let mut rig = rig();
    assert_eq!(rig.answer(call("a", "echo", json!({"n": "bad", "pre": {"n": 1}}))).await, r#"{"n":1}"#);
    let answer = rig.answer(call("b", "echo", json!({"pre": {"n": "bad"}}))).await;
    assert!(answer.starts_with("failed to parse function arguments: `n`"), "{answer}");
    assert_eq!(rig.log.after("run"), ["a"]);
}

#[tokio::test]
async fn a_schema_that_does_not_compile_lets_arguments_pass_with_one_warning() {
    let schema = json!({"type": "object", "properties": {"a": {"type": "string", "pattern": "("}}});
    let mut rig = Rig::new(Planner::builder().tool(Toy::echo(with_schema("odd", schema))));
    let drained = rig.run([call("a", "odd", r#"{"a":1}"#), call("b", "odd", r#"{"a":2}"#)]).await;
    assert_eq!(texts(&drained), [r#"{"a":1}"#, r#"{"a":2}"#]);
    let warnings = rig.warnings();
    assert!(matches!(&warnings[..], [only] if only.contains("`odd` pass unchecked")), "{warnings:?}");
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_does_not_take_the_host_down() {
    let schema =
        json!({"type": "object", "properties": {"a": {"$ref": "#/properties/a"}}, "allOf": [{"$ref": "#"}]});
    let mut rig = Rig::new(Planner::builder().tool(Toy::echo(with_schema("loop", schema))));
    assert_eq!(rig.answer(call("a", "loop", r#"{"a":"[1]"}"#)).await, r#"{"a":"[1]"}"#);
}

#[tokio::test]
async fn input_is_taken_up_to_its_limit() {
    let mut rig = Rig::new(tools().limits(limits(|limits| limits.max_argument_bytes = 8)));
    assert_eq!(rig.answer(custom("a", "shout", "12345678")).await, "12345678");
    assert_eq!(rig.answer(call("b", "serial", r#"{"a":12}"#)).await, "done b");
    for (item, replayed) in
        [(custom("c", "shout", "123456789"), ""), (call("d", "serial", r#"{"a":123}"#), "{}")]
    {
        assert!(rig.answer(item).await.contains("9 bytes, over the limit of 8"));
        assert_eq!(text(rig.history.iter().nth_back(1).unwrap()), replayed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_last_call_that_may_be_cut_off_waits_for_the_stop_reason() {
    for (item, stop, expected) in [
        (call("a", "echo", ""), StopReason::Finished, "{}"),
        (call("a", "echo", ""), StopReason::TokenLimit, CUT_OFF),
        (call("a", "echo", ""), StopReason::Interrupted, CUT_OFF),
        (call("a", "echo", r#"{"ids":[1]"#), StopReason::TokenLimit, CUT_OFF),
        (call("a", "echo", r#"{"ids":[1]"#), StopReason::Finished, "failed to parse"),
        (custom("a", "shout", ""), StopReason::ContentFilter, CUT_OFF),
    ] {
        let mut rig = rig();
        let mut calls = rig.submit([item]).await;
        pass(1).await;
        assert!(rig.log.lines().is_empty());
        calls.stopped(stop);
        let answer = texts(&drain(&mut calls).await).remove(0);
        assert!(answer.starts_with(expected), "{answer}");
        assert_eq!(rig.log.after("run").len(), usize::from(expected == "{}"));
    }
}

#[tokio::test]
async fn a_call_that_is_whole_or_followed_by_an_item_runs_whatever_the_stop_reason() {
    let mut rig = rig();
    let mut calls = rig.submit([call("a", "serial", ""), call("b", "serial", "{}")]).await;
    calls.stopped(StopReason::TokenLimit);
    assert_eq!(texts(&drain(&mut calls).await), ["done a", "done b"]);
    assert_eq!(rig.log.after("run"), ["a", "b"]);
}

#[tokio::test]
async fn a_call_marked_incomplete_is_not_run_and_is_replayed_empty() {
    for (mut item, replayed) in
        [(call("a", "echo", r#"{"n":1}"#), "{}"), (custom("a", "shout", "rm -rf /t"), "")]
    {
        item.extra_mut().unwrap().insert("status".into(), "incomplete".into());
        let mut rig = rig();
        assert!(rig.answer(item).await.starts_with(CUT_OFF));
        assert_eq!(text(rig.history.get(0).unwrap()), replayed);
        assert!(rig.log.after("run").is_empty());
    }
}

/// Shows each piece of its input, and panics on `!`.
struct Previewing;

impl ArgumentConsumer for Previewing {
    fn push(&mut self, delta: &str) -> Option<EventKind> {
        assert_ne!(delta, "!");
        Some(CustomEvent::new("preview", delta).into())
    }

    fn finish(&mut self) -> Option<EventKind> {
        self.push("end")
    }
}

#[async_trait]
impl ToolExecutor for Previewing {
    fn spec(&self) -> ToolSpec {
        freeform("patch").into()
    }

    async fn handle(&self, call: ToolInvocation) -> Handled {
        Ok(ToolOutput::text(call.payload().text()))
    }

    fn argument_consumer(&self, _step: &StepContext) -> Option<Box<dyn ArgumentConsumer>> {
        Some(Box::new(Self))
    }
}

#[tokio::test(start_paused = true)]
async fn deltas_become_previews_under_the_final_id_and_run_nothing() {
    for (pieces, expected) in [
        (["a", "b", "c"], json!(["a", "b", "c", "end"])),
        (["a", "!", "c"], json!(["a"])),
        (["a", "past the limit", "c"], json!(["a"])),
    ] {
        let mut rig =
            Rig::new(tools().tool(Previewing).limits(limits(|limits| limits.max_argument_bytes = 8)));
        let mut calls = rig.submit([]).await;
        for piece in pieces {
            calls.argument_delta(&ArgumentDelta::new("", "patch", piece));
        }
        pass(1).await;
        assert!(rig.log.lines().is_empty());
        let recorded = calls.submit(custom("", "patch", "abc"));
        assert_eq!(texts(&drain(&mut calls).await), ["abc"]);
        let events = rig.events();
        assert!(events.iter().all(|event| event.call_id.as_deref() == recorded.item.call_id()));
        let previews: Vec<_> = events.iter().filter_map(|event| json!(event).get("data").cloned()).collect();
        assert_eq!(json!(previews), expected);
    }
}
