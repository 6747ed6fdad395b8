//! What the model, the log and the host each get of a result.

use std::sync::Arc;

use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::rig::*;

#[tokio::test]
async fn each_kind_of_failure_has_its_text_and_spares_its_siblings() {
    for (then, expected) in [
        ("refuse", "No such order. Send another id."),
        ("error", "Tool call failed: disk full"),
        ("unsuccessful", "Tool call failed: no rows"),
        ("panic", "Tool call failed: `serial` panicked. It may have done part of its work."),
    ] {
        let mut rig = Rig::new(tools());
        let drained = rig.run([call("a", "serial", json!({"then": then})), call("b", "serial", "{}")]).await;
        assert_eq!(texts(&drained), [expected, "done b"]);
        assert_eq!([drained.entries[0].failed, drained.entries[1].failed], [true, false]);
        assert_eq!(rig.log.after("finish"), ["a failed", "b completed"]);
        assert_eq!(drained.fatal, None);
        assert_eq!(rig.warnings().concat().contains("debug output"), then == "panic");
    }
}

#[tokio::test]
async fn each_reader_gets_its_own_view() {
    let output = ToolOutput::text("x".repeat(9000)).with_value(json!("script")).with_hook_view(json!("hook"));
    let views = Toy::new(function("views"), move |_| std::future::ready(Ok(output.clone())));
    let rig = Rig::new(Planner::builder().tool(views).hook(Guard::default()));
    let report = rig.router().await.call("views", "{}", CancellationToken::new()).await.unwrap();
    assert_eq!((report.text(), report.value), ("x".repeat(9000), Some(json!("script"))));
    assert_eq!(rig.log.after("view"), [r#""hook""#]);
    let logged = json!(rig.events().last())["output"].as_str().unwrap().len();
    assert!((2048..2100).contains(&logged), "{logged}");
}

#[tokio::test]
async fn output_is_cut_at_the_models_limit_unless_its_tool_has_one() {
    let roomy = Toy::echo(freeform("roomy")).with(|toy| toy.output_limit = Some(TruncationPolicy::Bytes(12)));
    let mut rig = Rig::new(tools().tool(roomy));
    rig.settings.model.truncation_policy = TruncationPolicy::Bytes(4);
    for (tool, input, expected) in [
        ("shout", "abcd", "abcd"),
        ("shout", "abcde", "ab…1 bytes truncated…de\n[The whole output has 5 bytes.]"),
        ("roomy", "abcdefghijkl", "abcdefghijkl"),
        ("roomy", "a天气天气天z", "a天…9 bytes truncated…天z\n[The whole output has 17 bytes.]"),
    ] {
        assert_eq!(rig.answer(custom("", tool, input)).await, expected);
    }
}

#[tokio::test]
async fn one_limit_covers_results_errors_and_a_hooks_text() {
    struct Wordy;
    #[async_trait]
    impl ToolHook for Wordy {
        async fn after(&self, call: &HookCall, _output: &ToolOutput) -> Result<AfterCall, ToolError> {
            let replace = call.invocation().call_id() == "hook";
            Ok(if replace { AfterCall::Replace("天".repeat(2_000_000)) } else { AfterCall::Keep })
        }
    }
    let big = Toy::new(function("big"), |call| async move {
        let text = "天".repeat(2_000_000);
        if call.call_id() == "error" {
            Err(FunctionCallError::respond(text))
        } else {
            Ok(ToolOutput::text(text))
        }
    });
    let mut rig = Rig::new(tools().tool(big).hook(Wordy));
    for (id, tool) in [("result", "big"), ("error", "big"), ("hook", "serial")] {
        let answer = rig.answer(call(id, tool, "{}")).await;
        assert!(
            answer.len() < 40_100 && answer.ends_with("天\n[The whole output has 1500000 tokens.]"),
            "{id}"
        );
        assert_eq!(answer.matches("truncated").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_keeps_what_is_cut_and_its_faults_cost_only_the_hint() {
    struct Store;
    #[async_trait]
    impl OutputStore for Store {
        async fn keep(&self, call: &ToolInvocation, text: String) -> Result<String, ToolError> {
            match call.call_id() {
                "error" => return Err("disk full".into()),
                "panic" => panic!("no"),
                "hang" => std::future::pending().await,
                _ => Log::of(call).push(format!("kept {text}")),
            }
            Ok("Read it in out.txt.".into())
        }
    }
    let mut rig = Rig::new(tools().capability::<dyn OutputStore>(Arc::new(Store)));
    rig.settings.model.truncation_policy = TruncationPolicy::Bytes(4);
    assert_eq!(rig.answer(custom("short", "shout", "abcd")).await, "abcd");
    assert!(rig.answer(custom("long", "shout", "ab42cd")).await.ends_with("6 bytes. Read it in out.txt.]"));
    assert_eq!(rig.log.after("kept"), ["ab42cd"]);
    for id in ["error", "panic", "hang"] {
        assert!(rig.answer(custom(id, "shout", "ab42cd")).await.ends_with("6 bytes.]"));
    }
    assert_eq!(rig.warnings().len(), 3);
}

#[tokio::test]
async fn outside_text_marks_the_thread_whatever_memories_make_of_that() {
    for (tool, configured, polluted) in [("web", true, true), ("web", false, true), ("serial", true, false)] {
        let web =
            Toy::new(function("web"), |_| async { Ok(ToolOutput::text("page").with_external_context()) });
        let mut rig = Rig::new(tools().tool(web));
        rig.settings.features.set(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, configured);
        rig.answer(call("a", tool, "{}")).await;
        assert_eq!(rig.turn.thread().has_outside_content(), polluted);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_fatal_error_running_calls_finish_and_queued_ones_do_not_start() {
    let mut rig = Rig::new(tools());
    let fatal = call("b", "parallel", json!({"ms": 1, "then": "fatal"}));
    let drained = rig.run([call("a", "parallel", json!({"ms": 9})), fatal, call("c", "serial", "{}")]).await;
    assert_eq!(texts(&drained)[..2], ["done a", "Tool call failed: the ledger is corrupt"]);
    assert_eq!(rig.log.after("finish"), ["b failed", "a completed", "c aborted"]);
    assert_eq!(rig.log.after("run"), ["a", "b"]);
    assert_eq!(&*drained.fatal.unwrap().call_id, "b");
}
