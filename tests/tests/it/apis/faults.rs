//! Turns that do not go to plan.

use std::time::Duration;

use serde_json::json;
use toolyard::tools::TypedTool;
use toolyard::{ModelErrorKind, NoArguments, StopReason, TurnError, tool_fn};
use toolyard_testkit::{Barrier, Pause, Reply};

use super::{Api, Ledger, arguments, done, on_every_api, pay};

on_every_api!(
    a_thread_goes_on_after_a_cancel,
    a_call_is_not_run_again_after_its_stream_breaks,
    a_stream_that_breaks_inside_a_call_runs_nothing,
    cut_off_arguments_are_not_run,
    calls_with_repeated_empty_or_odd_ids_all_run,
    refusals_have_their_kinds,
    a_rate_limited_request_is_sent_again,
);

/// Says `tick` and opens `pause`.
fn tick(pause: &Pause) -> TypedTool<&'static str> {
    let pause = pause.clone();
    tool_fn("tick", "Let the response go on.", move |_: NoArguments, _| {
        pause.release();
        async { Ok("tick") }
    })
}

async fn a_thread_goes_on_after_a_cancel(api: Api) {
    let (never, ledger) = (Barrier::new(2), Ledger::default());
    let server = api.serve([Reply::call("work", json!({})).and(pay("Ann")), done()]);
    let thread =
        api.agent(&server).tool(never.tool("work")).tool(ledger.tool("pay")).build().unwrap().thread();
    let turn = thread.start("Work.");
    never.wait_for_arrivals(1).await;
    turn.cancel();
    assert!(matches!(turn.finish().await, Err(TurnError::Cancelled)));

    assert_eq!(thread.run("Stop.").await.unwrap().text, "All done.");
    let next = server.request(1);
    assert!(next.output("call_1").starts_with("aborted by user"), "{:?}", next.outputs());
    assert_eq!((next.user_text().lines().last(), ledger.paid().len()), (Some("Stop."), 0));
}

async fn a_call_is_not_run_again_after_its_stream_breaks(api: Api) {
    // A call of Chat Completions has no closing event, so a third call follows the one that lets the stream break.
    let ran = Pause::new();
    let calls = pay("Ann").and(Reply::call("tick", json!({}))).and(Reply::call("tick", json!({})));
    let server = api.serve([calls.and(Reply::pause(&ran)).and(Reply::cut()), done()]);
    let ledger = Ledger::default();
    let thread = api.agent(&server).tool(ledger.tool("pay")).tool(tick(&ran)).build().unwrap().thread();
    // There a call waits for the stop reason, which never comes.
    let is_held = api == Api::Messages;
    if is_held {
        ran.release();
    }

    assert_eq!(thread.run("Pay.").await.unwrap().text, "All done.");
    if is_held {
        assert_eq!((ledger.paid().len(), server.request(1).outline()), (0, vec!["user: Pay.".to_owned()]));
    } else {
        assert_eq!(ledger.paid(), ["Ann"]);
        assert_eq!(server.request(1).outputs()[..2], ["paid Ann", "tick"]);
    }
}

async fn a_stream_that_breaks_inside_a_call_runs_nothing(api: Api) {
    let half = toolyard::models::ArgumentDelta::new("half", "pay", r#"{"to": "A"#);
    let broken = Reply::event(toolyard::ModelEvent::ArgumentDelta(half)).and(Reply::cut());
    let server = api.serve([broken, pay("Ann"), done()]);
    let ledger = Ledger::default();
    api.agent(&server).tool(ledger.tool("pay")).build().unwrap().thread().run("Pay.").await.unwrap();
    assert_eq!(ledger.paid(), ["Ann"]);
    assert_eq!(server.request(1).outline(), ["user: Pay."]);
}

async fn cut_off_arguments_are_not_run(api: Api) {
    for cut_off in [r#"{"to": "B"#, ""] {
        let reply = pay("Ann").and(Reply::raw_call("pay", cut_off)).stop(StopReason::TokenLimit);
        let server = api.serve([reply, done()]);
        let ledger = Ledger::default();
        api.agent(&server).tool(ledger.tool("pay")).build().unwrap().thread().run("Pay.").await.unwrap();

        let next = server.request(1);
        assert_eq!(ledger.paid(), ["Ann"]);
        assert_eq!(arguments(&next), [json!({"to": "Ann"}), json!({})]);
        assert!(next.output("call_2").starts_with("Tool call not run"), "{cut_off}: {:?}", next.outputs());
    }
}

async fn calls_with_repeated_empty_or_odd_ids_all_run(api: Api) {
    let long = "x".repeat(70);
    let ids = ["same", "same", "", "", "functions.pay:0", "functions_pay_0", &long, &format!("{long}y")];
    let first = ids.iter().enumerate().map(|(n, id)| pay(&n.to_string()).id(*id)).collect();
    let server = api.serve([first, pay("8").id("same"), done()]);
    let agent = api.agent(&server).tool(Ledger::default().tool("pay"));
    agent.build().unwrap().thread().run("Pay.").await.unwrap();

    let last = server.request(2);
    assert_eq!(last.outputs(), Vec::from_iter((0..9).map(|n| format!("paid {n}"))));
    assert!(last.outline().starts_with(&server.request(1).outline()), "the ids must not change");
}

async fn refusals_have_their_kinds(api: Api) {
    for kind in [ModelErrorKind::ContextOverflow, ModelErrorKind::Authentication, ModelErrorKind::Quota] {
        for reply in [Reply::refuse(kind, "not today"), Reply::error(kind, "not today")] {
            let server = api.serve([reply.repeated()]);
            let error = api.agent(&server).build().unwrap().thread().run("Hi.").await.unwrap_err();
            assert!(matches!(&error, TurnError::Model(error) if error.kind() == kind), "{kind:?}: {error:?}");
            assert!(error.to_string().contains("not today"), "{error}");
            let first = server.request(0);
            assert!(
                server.requests()[1..].iter().all(|later| later.body() != first.body()),
                "{kind:?} was retried"
            );
        }
    }
}

async fn a_rate_limited_request_is_sent_again(api: Api) {
    let server = api.serve([Reply::status(429, "slow down").retry_after(Duration::ZERO), done()]);
    api.agent(&server).build().unwrap().thread().run("Hi.").await.unwrap();
    assert_eq!(server.request(1).body(), server.request(0).body());
}
