use std::sync::mpsc;

use toolyard_extension_api::{CollaborationMode, EventKind, json, serde_json};
use toolyard_testkit::{Reply, Request, ScriptedModel};

use crate::{call, with_every_gate_open};

/// The request after a call of `update_plan`, and the plan events.
async fn update(mode: CollaborationMode, arguments: serde_json::Value) -> (Request, Vec<serde_json::Value>) {
    let model = ScriptedModel::new([Reply::call("update_plan", arguments).id("plan"), Reply::text("Done.")]);
    let agent = with_every_gate_open(&model).collaboration_mode(mode).build().unwrap();
    let (send, events) = mpsc::channel();
    let thread = agent.thread_options().on_event(move |event| {
        if let EventKind::PlanUpdated(update) = &event.kind {
            send.send(serde_json::to_value(update).unwrap()).unwrap();
        }
    });
    thread.start().run("Go").await.unwrap();
    (model.request(1), events.try_iter().collect())
}

#[tokio::test]
async fn the_host_gets_the_plan_and_the_model_a_receipt() {
    let plan = json!({"explanation": "Begun", "plan": [
        {"step": "Read", "status": "completed"},
        {"step": "Edit", "status": "in_progress"},
        {"step": "Build", "status": "in_progress"},
        {"step": "Test", "status": "pending"},
    ]});
    let (request, events) = update(CollaborationMode::Default, plan.clone()).await;
    assert_eq!(request.output("plan"), "Plan updated");
    assert_eq!(events, [plan]);
}

#[tokio::test]
async fn plan_mode_does_not_offer_it_and_refuses_a_call() {
    let (request, events) = update(CollaborationMode::Plan, json!({"plan": []})).await;
    assert!(!request.offers("update_plan"));
    assert!(request.output("plan").starts_with("update_plan is not allowed in Plan mode"));
    assert!(request.failed("plan") && events.is_empty());
}

#[tokio::test]
async fn a_bad_plan_is_refused_by_name_and_shows_nothing() {
    for (arguments, named) in [
        (json!({"plan": [{"step": "Read", "status": "done"}]}), "status"),
        (json!({"plan": [], "notes": "x"}), "notes"),
    ] {
        let (request, events) = update(CollaborationMode::Default, arguments).await;
        assert!(request.output("plan").contains(named), "{}", request.output("plan"));
        assert!(request.failed("plan") && events.is_empty());
    }
}

#[tokio::test]
async fn a_script_gets_an_empty_object() {
    let thread = with_every_gate_open(&ScriptedModel::default()).build().unwrap().thread();
    assert_eq!(call(&thread, "update_plan", json!({"plan": []})).await.value, Some(json!({})));
}
