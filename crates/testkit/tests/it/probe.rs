use std::sync::atomic::{AtomicU32, Ordering};

use toolyard_testkit::*;

use crate::ping;

const COUNTING: Feature = Feature::off("counting");

struct Counter;

impl ToolContributor for Counter {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let count = tool_fn("counter.next", "Count up.", |_: NoArguments, call| async move {
            Ok(call.thread().data().get_or_default::<AtomicU32>().fetch_add(1, Ordering::Relaxed))
        });
        tools.add_if(step.enabled(COUNTING), count, "the feature `counting` is off");
        tools.add(ping().with_exposure(ToolExposure::Hidden));
    }
}

fn counting() -> Probe {
    Probe::new(Probe::agent().extension(Counter).feature(COUNTING, true))
}

#[tokio::test]
async fn a_plan_tells_visible_from_registered_from_omitted() {
    let off = Probe::of(Counter).plan().await;
    assert!(off.visible().is_empty());
    assert_eq!(off.registered(), ["ping"]);
    assert_eq!(off.omitted(), ["counter.next"]);
    assert_eq!(off.why("counter.next"), "the feature `counting` is off");

    let on = counting().plan().await;
    assert_eq!(on.visible(), ["counter.next"]);
    assert_eq!(on.registered(), ["counter.next", "ping"]);
    assert_eq!(on.tool("ping").source(), "Counter");
}

#[tokio::test]
async fn a_plan_follows_the_model_s_tool_shapes() {
    let model = ScriptedModel::default().with_tool_shapes(ToolShapes::FunctionsOnly);
    let plan = Probe::new(Agent::builder(model).extension(Counter).feature(COUNTING, true)).plan().await;
    assert!(plan.visible().is_empty());
    assert!(plan.why("counter.next").contains("cannot carry"), "{plan}");
    assert_eq!(plan.diagnostics().len(), 1);
}

#[tokio::test]
#[should_panic(expected = "counter.next (Counter): omitted: the feature `counting` is off")]
async fn asking_for_an_unplanned_tool_prints_the_plan() {
    Probe::of(Counter).plan().await.tool("counter.next");
}

#[tokio::test]
async fn calls_share_the_thread_and_leave_events() {
    let probe = counting();
    assert_eq!(probe.call("counter.next", json!({})).await.value, Some(json!(0)));
    assert_eq!(probe.call("counter.next", json!({})).await.text(), "1");
    assert_eq!(probe.call("counter.next", json!("{")).await.outcome, CallOutcome::Failed);

    let finished = |event: &Event| matches!(event.kind, EventKind::CallFinished(_));
    assert_eq!(probe.events().into_iter().filter(finished).count(), 3);
}

#[tokio::test]
async fn an_extension_s_tool_is_checked_by_name_behind_its_gate() {
    counting().check_contract("counter.next", [json!({})]).await.unwrap();

    let gated = Probe::of(Counter).check_contract("counter.next", [json!({})]).await.unwrap_err();
    let expected =
        "`counter.next` breaks the tool contract:\n  - it is not planned: the feature `counting` is off";
    assert_eq!(format!("{gated:?}"), expected);
    let unknown = counting().check_contract("next", [json!({})]).await.unwrap_err();
    assert!(
        unknown.to_string().ends_with("no source offers it. The plan has: counter.next, ping"),
        "{unknown}"
    );
}
