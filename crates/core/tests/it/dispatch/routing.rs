//! Which items are calls, which tool they reach, and what the handler is given.

use std::sync::Arc;

use toolyard_core::{Planner, ToolCallRuntime};
use toolyard_extension_api::*;

use super::rig::*;

#[tokio::test]
async fn the_three_forms_of_call_run_and_no_other_item_does() {
    let mut rig = Rig::new(tools());
    let others = [
        json!({"type": "message", "role": "assistant", "content": []}),
        json!({"type": "reasoning", "summary": []}),
        json!({"type": "web_search_call", "id": "ws", "status": "completed"}),
        json!({"type": "tool_search_call", "execution": "server", "call_id": "x", "arguments": {"query": "a"}}),
        json!({"type": "future_call", "call_id": "y", "name": "serial"}),
    ]
    .map(|item| serde_json::from_value::<ResponseItem>(item).unwrap());
    assert!(rig.run(others.clone()).await.entries.is_empty());
    assert!(rig.history.items().eq(&others));
    assert!(rig.history.iter().all(|entry| entry.provider.as_deref() == Some("toys")));

    let calls = [call("a", "serial", "{}"), custom("b", "shout", "hi"), search("c", json!({"query": "hit"}))];
    let drained = rig.run(calls).await;
    assert_eq!(drained.entries[0], ResponseItem::output(PayloadKind::Function, "a", "done a").into());
    assert_eq!(drained.entries[1], ResponseItem::output(PayloadKind::Custom, "b", "hi").into());
    assert_eq!(json!(drained.entries[2].item)["tools"][0]["name"], "hit");
    assert_eq!(rig.log.after("run"), ["a", "b", "c"]);
}

#[tokio::test]
async fn lookup_is_exact_and_a_miss_names_the_near_tools() {
    let hidden = Toy::actor("secret").with(|toy| toy.exposure = ToolExposure::Hidden);
    let mut rig = Rig::new(tools().tool(Toy::actor("gmail.send")).tool(hidden));
    let hint = "\nDid you mean `send` in the namespace `gmail`?";
    let dotted = ResponseItem::FunctionCall(FunctionCall::new("", "gmail.send", "{}"));
    for (item, expected) in [
        (call("", "send", "{}"), format!("unsupported call: send{hint}")),
        (call("", "slack.send", "{}"), format!("unsupported call: slack.send{hint}")),
        (dotted, format!("unsupported call: gmail.send{hint}")),
        (call("", "gmail.serial", "{}"), "unsupported call: gmail.serial\nDid you mean `serial`?".into()),
        (call("", "seiral", "{}"), "unsupported call: seiral\nDid you mean `serial`?".into()),
        (call("", "secrets", "{}"), "unsupported call: secrets".into()),
        (custom("", "nothing", "x"), "unsupported custom tool call: nothing".into()),
    ] {
        assert_eq!(rig.answer(item).await, expected);
    }
    assert_eq!((rig.log.after("run").len(), rig.log.after("finish").len()), (0, 7));
    assert_eq!(rig.answer(call("h", "secret", "{}")).await, "done h");
}

#[tokio::test]
async fn a_hosted_tool_is_visible_and_never_dispatched() {
    struct Web;
    impl ToolContributor for Web {
        fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
            tools.add_hosted(WebSearchSpec::default());
        }
    }
    let mut rig = Rig::new(Planner::builder().extension(Web));
    assert_eq!(json!(rig.router().await.model_visible_specs())[0]["type"], "web_search");
    assert_eq!(rig.answer(call("a", "web_search", "{}")).await, "unsupported call: web_search");
}

#[tokio::test]
async fn a_call_in_the_wrong_form_is_corrected_and_keeps_its_kind() {
    let mut rig = Rig::new(tools());
    for (item, advice) in [
        (call("a", "shout", "{}"), "`shout` as a freeform tool, with raw text and no JSON around it"),
        (custom("b", "serial", "{}"), "`serial` as a function, with a JSON object of arguments"),
        (call("c", "tool_search", "{}"), "`tool_search` as a tool search"),
    ] {
        let drained = rig.run([item.clone()]).await;
        assert_eq!(texts(&drained), [format!("Tool call not run: call {advice}.")]);
        let output = &drained.entries[0];
        assert_eq!((output.item.output_kind(), output.failed), (item.call_kind(), true));
        assert_eq!(drained.fatal, None);
    }
    assert!(rig.log.after("run").is_empty());
}

#[tokio::test]
async fn a_failed_search_is_completed_with_no_tools() {
    let mut rig = Rig::new(tools());
    for (arguments, note) in
        [(json!({"query": "fail"}), "The index is gone."), (json!({}), "`query` must be")]
    {
        let output = rig.run([search("", arguments)]).await.entries.remove(0);
        let wire = json!(output.item);
        assert_eq!((&wire["status"], &wire["tools"]), (&json!("completed"), &json!([])));
        assert!(output.failed && text(&output).contains(note), "{output:?}");
    }
}

#[tokio::test]
async fn a_handler_that_does_not_take_its_own_form_is_fatal() {
    let odd = Toy::actor("odd").with(|toy| toy.kinds = Some(vec![PayloadKind::Custom]));
    let mut rig = Rig::new(Planner::builder().tool(odd));
    let drained = rig.run([call("a", "odd", "{}")]).await;
    assert!(drained.entries[0].failed);
    assert_eq!(drained.fatal.unwrap().tool, "odd".into());
    assert!(rig.log.after("run").is_empty());
}

#[tokio::test]
async fn an_invocation_holds_all_that_a_call_needs() {
    let look = Toy::new(function("ns.look"), |call| async move {
        call.emit(CustomEvent::new("looked", json!(1)));
        Ok(ToolOutput::json(json!([
            call.thread().id(),
            call.turn().id(),
            call.call_id(),
            call.tool(),
            call.source(),
            call.payload().text(),
            call.step().model().name,
            call.step().history().len(),
            call.step().settings().environments[0].id,
            call.output_limit().max_bytes(),
            call.capability::<dyn Clock>().is_some(),
        ])))
    });
    let mut rig = Rig::new(Planner::builder().tool(look).capability::<dyn Clock>(Arc::new(SystemClock)));
    rig.settings.environments.push(EnvironmentInfo::new("remote"));
    rig.history.push(ResponseItem::user("Look."));
    let seen = rig.answer(call("a", "ns.look", r#"{"x": 1}"#)).await;
    let (thread, turn, name) = (rig.turn.thread().id(), rig.turn.id(), ToolName::from("ns.look"));
    let expected =
        json!([thread, turn, "a", name, {"type": "direct"}, r#"{"x":1}"#, "toy", 1, "remote", 40_000, true]);
    assert_eq!(seen, Json::from(expected).text());
    let events: Vec<_> =
        rig.events().iter().map(|event| json!([json!(event)["type"], event.call_id])).collect();
    assert_eq!(json!(events), json!([["call_started", "a"], ["custom", "a"], ["call_finished", "a"]]));
}

#[tokio::test]
async fn a_late_call_runs_against_the_step_that_advertised_it() {
    struct Versioned;
    impl ToolContributor for Versioned {
        fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
            let planned_for = step.model().name.clone();
            tools.add(Toy::new(function("which"), move |call| {
                std::future::ready(Ok(ToolOutput::text(format!(
                    "{planned_for} {}",
                    call.step().model().name
                ))))
            }));
        }
    }
    let mut rig = Rig::new(Planner::builder().extension(Versioned));
    let mut early = ToolCallRuntime::new(rig.router().await, rig.cancel.clone());
    rig.settings.model.name = "next".into();
    assert_eq!(rig.answer(call("a", "which", "{}")).await, "next next");
    let _ = early.submit(call("b", "which", "{}"));
    assert_eq!(texts(&drain(&mut early).await), ["toy toy"]);
}

#[tokio::test]
async fn a_missing_or_repeated_id_is_replaced_and_the_call_runs() {
    let mut rig = Rig::new(tools());
    rig.history.extend([call("old", "serial", "{}"), ResponseItem::output(PayloadKind::Function, "old", "")]);
    let mut seen = vec!["old".to_owned()];
    for given in [vec!["call_0", "call_0", "", " ", "old"], vec!["call_0", "call_ty3", "old"]] {
        let before = rig.history.len();
        let drained = rig.run(given.iter().map(|id| call(id, "serial", "{}"))).await;
        let recorded = ids(rig.history.iter().skip(before).take(given.len()));
        assert_eq!(recorded, ids(&drained.entries));
        for (id, output) in recorded.into_iter().zip(texts(&drained)) {
            assert!(!id.trim().is_empty() && !seen.iter().any(|seen| seen == id), "{id} in {seen:?}");
            assert_eq!(output, format!("done {id}"));
            seen.push(id.into());
        }
        // An id stays used after its call has left the history.
        rig.history = History::new();
    }
    assert_eq!(seen[1], "call_0");
}

#[tokio::test]
async fn a_host_can_make_a_call_itself() {
    let rig = Rig::new(tools());
    let router = rig.router().await;
    let report = router.call("serial", "", CancellationToken::new()).await.unwrap();
    assert_eq!(report.text(), format!("done {}", report.call_id));
    assert_eq!((report.outcome, report.value), (CallOutcome::Completed, Some(json!({"typed": true}))));
    assert_eq!(router.call("shout", "a b", CancellationToken::new()).await.unwrap().text(), "a b");
    let fatal = router.call("serial", r#"{"then": "fatal"}"#, CancellationToken::new()).await.unwrap_err();
    assert_eq!(fatal.message, "the ledger is corrupt");
}
