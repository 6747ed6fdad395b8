use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;
use toolyard::{ModelErrorKind, NoArguments, StopReason, TurnError, tool_fn};
use toolyard_testkit::{Pause, Reply};

use crate::support::{TIME, WIRES, Wire, agent, ask_the_clock, sent, serve};

#[tokio::test]
async fn a_cut_stream_is_retried_with_the_call_and_its_output() {
    for wire in WIRES {
        // The cut waits for the tool, so the call has certainly arrived.
        let (ran, runs) = (Pause::new(), Arc::new(AtomicU32::new(0)));
        let cut = Reply::call("bank.pay", json!({})).id("pay").and(Reply::pause(&ran)).and(Reply::cut());
        let server = serve([cut, Reply::text("Paid.")]);
        let counter = Arc::clone(&runs);
        let pay = tool_fn("bank.pay", "Pay the bill.", move |_: NoArguments, _| {
            let number = counter.fetch_add(1, Ordering::Relaxed) + 1;
            ran.release();
            async move { Ok(format!("payment {number}")) }
        });

        let answer = agent(&server, wire).tool(pay).build().unwrap().thread().run("Pay.").await.unwrap();
        let retry = server.request(1);
        assert_eq!((&*answer.text, runs.load(Ordering::Relaxed)), ("Paid.", 1), "{wire:?}");
        assert_eq!((sent(&retry, "function_call").len(), retry.outputs()), (1, vec!["payment 1".to_owned()]));
    }
}

#[tokio::test]
async fn a_rate_limited_request_is_sent_again_as_it_was() {
    let busy = Reply::status(429, "slow down").retry_after(Duration::ZERO);
    let server = serve([ask_the_clock(), busy, Reply::text("Done.")]);
    agent(&server, Wire::Native).build().unwrap().thread().run("Time?").await.unwrap();
    assert_eq!(server.request(2).body(), server.request(1).body());
}

#[tokio::test]
async fn a_thread_goes_on_after_a_failed_turn() {
    let refusal = Reply::refuse(ModelErrorKind::Authentication, "no");
    let server = serve([ask_the_clock(), refusal, Reply::text("Done.")]);
    let thread = agent(&server, Wire::Native).build().unwrap().thread();
    let error = thread.run("Time?").await.unwrap_err();
    assert!(matches!(error, TurnError::Model(error) if error.kind() == ModelErrorKind::Authentication));
    thread.run("Go on.").await.unwrap();
    assert_eq!(server.request(2).output("time"), TIME);
}

#[tokio::test]
async fn the_request_after_a_cancel_has_an_output_for_the_aborted_call() {
    let running = Pause::new();
    let server = serve([Reply::call("work", json!({})).and(Reply::hang()), Reply::text("Done.")]);
    let pause = running.clone();
    let work = tool_fn("work", "Never finish.", move |_: NoArguments, _| {
        let pause = pause.clone();
        async move {
            pause.wait().await;
            Ok("finished")
        }
    });
    let thread = agent(&server, Wire::Lowered).tool(work).build().unwrap().thread();
    let turn = thread.start("Work.");
    running.reached().await;
    turn.cancel();
    assert!(matches!(turn.finish().await, Err(TurnError::Cancelled)));

    thread.run("Stop.").await.unwrap();
    assert!(server.request(1).output("call_1").starts_with("aborted by user after "));
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_off_is_replayed_as_valid_json() {
    let cut_off = Reply::raw_call("update_plan", r#"{"plan": [{"st"#).stop(StopReason::TokenLimit);
    let server = serve([cut_off, Reply::text("Done.")]);
    agent(&server, Wire::Lowered).build().unwrap().thread().run("Plan.").await.unwrap();
    let next = server.request(1);
    assert_eq!(sent(&next, "function_call")[0]["arguments"], "{}");
    assert!(next.output("call_1").starts_with("Tool call not run"), "{}", next.output("call_1"));
}
