use toolyard_temporal::{TemporalError, TurnRequest};
use toolyard_testkit::{Decision, NoArguments, Reply, TruncationPolicy, json, tool_fn};

use crate::support::{QUEUE, Running, Shop, refund, waiting};

fn history(shop: &Shop) -> serde_json::Value {
    serde_json::from_str(
        &shop.server.command(&["workflow", "show", "-w", "toolyard-t", "-o", "json"]).unwrap(),
    )
    .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_of_1000_steps_with_100_kb_outputs_keeps_a_history_of_a_few_events() {
    let count = Reply::from_fn(|request| {
        Reply::text(request.outputs().iter().map(String::len).sum::<usize>().to_string())
    });
    let mut shop = Shop::open(&[], (0..1000).map(|_| Reply::call("dump", json!({}))).chain([count])).await;
    shop.model = shop.model.clone().edit_info(|model| {
        (model.truncation_policy, model.context_window) = (TruncationPolicy::Bytes(200_000), None);
    });
    let dump = tool_fn("dump", "Prints much.", |_: NoArguments, _call| async { Ok("x".repeat(100_000)) });
    let worker =
        Running::of(shop.temporal.worker(shop.agent().tool(dump).max_steps(1001).build().unwrap(), QUEUE));
    assert_eq!(shop.start("Work.").await.result().await.unwrap().text, "100000000");
    let history = history(&shop);
    assert!(history["events"].as_array().unwrap().len() < 20 && history.to_string().len() < 20_000);
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_with_many_questions_goes_on_in_new_runs() {
    let replies = (0..12).map(|n| refund(&n.to_string()).and(refund("twin"))).chain([Reply::text("Done.")]);
    let shop = Shop::open(&["limit.historyCount.suggestContinueAsNew=25"], replies).await;
    let worker = Running::of(shop.worker());
    let turn = shop.start("Refund.").await;
    for _ in 0..12 {
        for call in waiting(&turn).await {
            turn.answer(call.question.call_id, Decision::Allow).await.unwrap();
        }
    }
    assert_eq!((turn.result().await.unwrap().text, shop.ran().len()), ("Done.".into(), 24));
    assert!(
        history(&shop)["events"][0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"]
            .is_string()
    );
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_too_large_for_a_payload_is_cut_or_refused_and_stays_whole_in_the_log() {
    let large = "\u{1}".repeat(600_000);
    let shop = Shop::open(&[], [refund(&large), Reply::text(&large)]).await;
    let worker = Running::of(shop.worker());
    let refusal = shop.temporal.start(QUEUE, TurnRequest::new("t", &large)).await.unwrap_err();
    assert!(refusal.to_string().contains("over the limit of 1048576"), "{refusal}");

    let turn = shop.start("Refund.").await;
    assert!(waiting(&turn).await[0].is_cut);
    assert!(shop.threads.questions("t").await.unwrap()[0].input.len() > large.len());
    assert!(matches!(turn.steer("x".repeat(300_000)).await, Err(TemporalError::Refused(_))));
    turn.answer("call_1", Decision::Allow).await.unwrap();
    assert!(turn.result().await.unwrap().is_cut && shop.ran() == [large]);
    worker.stop().await;
}
