//! What goes back to a provider, and what does not go to another.

use serde_json::json;
use toolyard::{Feature, ModelErrorKind};
use toolyard_testkit::{Barrier, Reply};

use super::{APIS, Api, Ledger, done, on_every_api, pay};

on_every_api!(
    reasoning_goes_back_before_its_call,
    reasoning_that_led_nowhere_does_not_spoil_the_thread,
    a_message_sent_during_a_call_follows_its_output,
    a_thread_moves_to_any_other_provider,
    an_overflow_leads_to_a_summary,
    a_found_tool_and_recent_work_outlive_a_compaction,
);

async fn reasoning_goes_back_before_its_call(api: Api) {
    let server = api.serve([Reply::reasoning("Ann is owed.").and(pay("Ann")), done()]);
    api.agent(&server)
        .tool(Ledger::default().tool("pay"))
        .build()
        .unwrap()
        .thread()
        .run("Pay.")
        .await
        .unwrap();

    let next = server.request(1);
    assert_eq!(next.outline(), ["user: Pay.", "reasoning", "call call_1 pay", "output call_1"]);
    assert_eq!(json!(next.items()[1])["summary"][0]["text"], "Ann is owed.");
}

async fn reasoning_that_led_nowhere_does_not_spoil_the_thread(api: Api) {
    let server = api.serve([
        Reply::reasoning("Hm.").and(Reply::cut()),
        Reply::reasoning("Well."),
        Reply::text("Hello."),
        done(),
    ]);
    let thread = api.agent(&server).build().unwrap().thread();
    assert_eq!(thread.run("Hi.").await.unwrap().text, "Hello.");
    assert_eq!(thread.run("Well?").await.unwrap().text, "All done.");
}

async fn a_message_sent_during_a_call_follows_its_output(api: Api) {
    let meeting = Barrier::new(2);
    let server = api.serve([Reply::call("work", json!({})).and(Reply::text("Working.")), done()]);
    let thread = api.agent(&server).tool(meeting.tool("work")).build().unwrap().thread();
    let turn = thread.start("Work.");
    meeting.wait_for_arrivals(1).await;
    thread.steer("Hurry.").unwrap();
    meeting.release();
    turn.finish().await.unwrap();

    let outline = server.request(1).outline();
    assert!(outline.contains(&"assistant: Working.".to_owned()), "{outline:?}");
    let bridge = (api == Api::Chat).then_some("assistant: I have the results.");
    let expected: Vec<_> = ["output call_1"].into_iter().chain(bridge).chain(["user: Hurry."]).collect();
    assert_eq!(outline[3..], expected);
}

async fn a_thread_moves_to_any_other_provider(api: Api) {
    for other in APIS {
        let call = |to| Reply::call("bank.pay", json!({"to": to}));
        let first = api.serve([
            Reply::reasoning("First secret.").and(Reply::search(json!({"query": "pay bill"}))),
            call("Ann").id("functions.pay:0/with-an-id-of-over-forty-characters"),
            Reply::custom_call("exec", "text('scripted')"),
            done(),
            done(),
        ]);
        let second = other.serve([Reply::reasoning("Second secret.").and(call("Bo")), done()]);
        let ledger = Ledger::default();
        let agent =
            api.agent(&first).tool(ledger.tool("bank.pay").deferred()).feature(Feature::CODE_MODE, true);
        let thread = agent.build().unwrap().thread();
        thread.run("Pay Ann.").await.unwrap();
        thread.set_model(other.client(&second));
        thread.run("Pay Bo.").await.unwrap();
        thread.set_model(api.client(&first));
        thread.run("Thanks.").await.unwrap();

        assert_eq!(ledger.paid(), ["Ann", "Bo"], "{other:?}");
        let (away, back) = (second.last_request(), first.last_request());
        for request in [&away, &back] {
            let outputs = request.outputs();
            assert_eq!([&outputs[1], &outputs[3]], ["paid Ann", "paid Bo"], "{other:?}");
            assert!(outputs[2].ends_with("scripted"), "{other:?}: {outputs:?}");
        }
        let (away, back) = (away.body().to_string(), back.body().to_string());
        assert!(away.contains("Second secret.") && !away.contains("First secret."), "{other:?}: {away}");
        assert!(!back.contains("Second secret."), "{other:?}: {back}");
    }
}

async fn an_overflow_leads_to_a_summary(api: Api) {
    let overflow = Reply::refuse(ModelErrorKind::ContextOverflow, "9000 tokens > 8000 maximum");
    let server = api.serve([pay("Ann"), done(), overflow, Reply::text("Ann has her money."), done()]);
    let ledger = Ledger::default();
    let thread = api.agent(&server).tool(ledger.tool("pay")).build().unwrap().thread();
    thread.run("Pay.").await.unwrap();

    assert_eq!(thread.run("Who is paid?").await.unwrap().text, "All done.");
    let after = server.request(4).outline().join("\n");
    assert!(after.contains("Ann has her money.") && after.contains("Who is paid?"), "{after}");
    assert_eq!(ledger.paid(), ["Ann"]);
}

async fn a_found_tool_and_recent_work_outlive_a_compaction(api: Api) {
    let call = |to| Reply::reasoning("Next.").and(Reply::call("bank.pay", json!({"to": to})));
    let search = Reply::text("Looking. ".repeat(1000)).and(Reply::search(json!({"query": "pay bill"})));
    let overflow = Reply::error(ModelErrorKind::ContextOverflow, "prompt is too long: 9 tokens > 8 maximum");
    let server = api.serve([search, call("Ann"), overflow, Reply::text("Ann is paid."), call("Bo"), done()]);
    let ledger = Ledger::default();
    let thread = api.agent(&server).tool(ledger.tool("bank.pay").deferred()).build().unwrap().thread();
    thread.run("Pay.").await.unwrap();

    assert_eq!(ledger.paid(), ["Ann", "Bo"]);
    let after = server.request(4);
    assert!(!after.body().to_string().contains("Looking."));
    assert!(after.output("call_1").contains("pay"));
    assert_eq!(after.output("call_2"), "paid Ann");
    assert_eq!(after.body()["tools"], server.request(2).body()["tools"]);
}
