use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use toolyard_core::Planner;
use toolyard_extension_api::*;

use crate::support::*;

#[tokio::test]
async fn a_state_is_good_once_for_its_own_call_and_client() {
    let (pay, runs) = pay();
    let mut peer = Peer::connect(Planner::builder().tool(pay).tool(Echo).build());
    let call = sessionless("pay", json!({"cents": 5}));
    let approved = answering(&call, &peer.request("tools/call", call.clone()).await, yes());
    for (place, value) in [
        ("/requestState", json!("0123456789abcdef0123456789abcdef")),
        ("/arguments/cents", json!(5000)),
        ("/name", json!("echo")),
        ("/_meta/io.modelcontextprotocol~1clientInfo/name", json!("other")),
    ] {
        let mut changed = approved.clone();
        *changed.pointer_mut(place).unwrap() = value;
        assert_eq!(peer.request("tools/call", changed).await["error"]["code"], -32602, "{place}");
    }
    assert_eq!(text(&peer.request("tools/call", approved.clone()).await), "paid 5");
    assert_eq!(peer.request("tools/call", approved.clone()).await["error"]["code"], -32602);

    let mut unasked = approved;
    unasked.as_object_mut().unwrap().remove("requestState");
    assert_eq!(peer.request("tools/call", unasked).await["result"]["resultType"], "input_required");
    assert_eq!(runs.load(SeqCst), 1);
}

#[tokio::test]
async fn a_missing_answer_is_asked_for_again() {
    let mut peer = Peer::connect(Planner::builder().tool(pay().0).build());
    let call = sessionless("pay", json!({"cents": 5}));
    let mut silent = answering(&call, &peer.request("tools/call", call.clone()).await, yes());
    silent["inputResponses"] = json!({});
    let declined = answering(&call, &peer.request("tools/call", silent).await, json!({"action": "decline"}));
    assert!(text(&peer.request("tools/call", declined).await).contains("the user declined"));
}

#[tokio::test]
async fn an_open_approval_holds_no_other_call_back() {
    let (pay, runs) = pay();
    let mut peer = Peer::connect(Planner::builder().tool(pay).tool(Echo).build());
    let call = sessionless("pay", json!({"cents": 5}));
    let approved = answering(&call, &peer.request("tools/call", call.clone()).await, yes());
    assert_eq!(text(&peer.request("tools/call", sessionless("echo", json!({}))).await), "{}");
    assert_eq!(text(&peer.request("tools/call", approved).await), "paid 5");
    assert_eq!(runs.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_asks_runs_once_and_waits_only_so_long() {
    let runs = Arc::<AtomicU32>::default();
    let halfway =
        tool_fn_with(Arc::clone(&runs), "halfway", "Ask late.", |runs, _: NoArguments, call| async move {
            runs.fetch_add(1, SeqCst);
            call.enforce(Action::ToolCall, None, Verdict::ask("it goes on")).await?;
            Ok("done")
        });
    let mut peer = Peer::connect(Planner::builder().tool(halfway.parallel()).build());
    let call = sessionless("halfway", json!({}));
    let first = answering(&call, &peer.request("tools/call", call.clone()).await, yes());
    let second = answering(&call, &peer.request("tools/call", call.clone()).await, yes());
    assert_eq!(text(&peer.request("tools/call", first).await), "done");
    tokio::time::sleep(Duration::from_secs(601)).await;
    assert_eq!(peer.request("tools/call", second).await["error"]["code"], -32602);
    assert_eq!(runs.load(SeqCst), 2);
}
