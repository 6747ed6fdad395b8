use std::time::Duration;

use futures::{FutureExt, StreamExt};
use toolyard_testkit::*;

use crate::{events, items, ping, prompt};

async fn refusal(model: &ScriptedModel, items: Vec<ResponseItem>) -> ModelError {
    model.stream(&prompt(items)).await.err().expect("the request should be refused")
}

#[tokio::test]
async fn a_turn_is_recorded_as_the_model_received_it() {
    let model = ScriptedModel::new([
        Reply::call("ping", json!({})).and(Reply::call("clock.nope", json!({})).id("lost")),
        Reply::from_fn(|request| {
            Reply::text(format!("{} {}", request.user_text(), request.output("call_1")))
        }),
    ]);
    let agent = Agent::builder(model.clone()).tool(ping()).build().unwrap();

    assert_eq!(agent.thread().run("Go").await.unwrap().text, "Go pong");

    assert_eq!(model.request(0).tool_names(), ["ping"]);
    let last = model.last_request();
    assert!(last.offers("ping") && !last.offers("clock.ping"));
    assert_eq!(
        last.outline(),
        ["user: Go", "call call_1 ping", "call lost clock.nope", "output call_1", "output lost"]
    );
    assert_eq!((last.failed("call_1"), last.failed("lost")), (false, true));
    assert_eq!((model.requests().len(), model.remaining()), (2, 0));
}

#[tokio::test]
#[should_panic(expected = "no output for `call_9`. It holds:\n  user: Hi")]
async fn asking_for_a_missing_output_shows_what_the_request_holds() {
    let model = ScriptedModel::new([Reply::text("Hello")]);
    let _ = model.stream(&prompt([ResponseItem::user("Hi")])).await;
    model.request(0).output("call_9");
}

#[tokio::test]
async fn each_form_of_call_has_its_wire_form_and_is_numbered_by_its_place() {
    let first = Reply::call("a.b", json!({"n": 1})).and(Reply::raw_call("c", "{").id(""));
    let second = Reply::custom_call("patch", "text").and(Reply::search(json!({"query": "q"})));
    let model = ScriptedModel::new([first, second]);

    assert_eq!(
        [items(&model).await, items(&model).await].concat(),
        [
            json!({"type": "function_call", "call_id": "call_1", "namespace": "a", "name": "b", "arguments": "{\"n\":1}"}),
            json!({"type": "function_call", "call_id": "", "name": "c", "arguments": "{"}),
            json!({"type": "custom_tool_call", "call_id": "call_3", "name": "patch", "input": "text"}),
            json!({"type": "tool_search_call", "call_id": "call_4", "execution": "client", "arguments": {"query": "q"}}),
        ]
    );
}

#[tokio::test]
async fn deltas_come_before_their_call_and_the_completion_last() {
    let reply = Reply::custom_call("patch", "añb").deltas(2).usage(7, 3).stop(StopReason::TokenLimit);
    let delta = |text: &str| Ok(ModelEvent::ArgumentDelta(ArgumentDelta::new("call_1", "patch", text)));
    let call = ResponseItem::CustomToolCall(CustomToolCall::new("call_1", "patch", "añb"));
    let mut completion = Completion::new(StopReason::TokenLimit);
    completion.usage = Some(TokenUsage::new(7, 3));

    assert_eq!(
        events(&ScriptedModel::new([reply])).await,
        [delta("añ"), delta("b"), Ok(ModelEvent::Item(call)), Ok(ModelEvent::Completed(completion))]
    );
}

#[tokio::test]
async fn a_cut_or_an_error_ends_the_stream_where_it_stands() {
    let overload = Reply::error(ModelErrorKind::Server, "overloaded");
    for (ending, kind) in [(Reply::cut(), ModelErrorKind::BrokenStream), (overload, ModelErrorKind::Server)] {
        let model = ScriptedModel::new([Reply::call("a", json!({})).and(ending).and(Reply::text("unsent"))]);
        let events = events(&model).await;
        assert!(
            matches!(&events[..], [Ok(ModelEvent::Item(_)), Err(error)] if error.kind() == kind),
            "{events:?}"
        );
    }
}

#[tokio::test]
async fn a_status_is_an_error_of_its_kind_in_process() {
    let wait = Duration::from_secs(2);
    let model = ScriptedModel::new([Reply::status(429, "slow down").retry_after(wait)]);
    let expected = ModelError::new(ModelErrorKind::RateLimit, "slow down").with_retry_after(wait);
    assert_eq!(refusal(&model, vec![]).await, expected);
}

#[tokio::test]
async fn a_pause_holds_the_stream_until_it_is_released() {
    let pause = Pause::new();
    let model =
        ScriptedModel::new([Reply::pause(&pause).and(Reply::call("a", json!({}))).and(Reply::hang())]);
    let mut stream = model.stream(&prompt([])).await.unwrap();
    assert!(pause.reached().now_or_never().is_none());

    assert!(stream.next().now_or_never().is_none());
    assert!(pause.reached().now_or_never().is_some());
    pause.release();
    assert!(matches!(stream.next().now_or_never(), Some(Some(Ok(ModelEvent::Item(_))))));
    assert!(stream.next().now_or_never().is_none());
}

#[tokio::test]
async fn a_test_can_wait_for_a_request() {
    let model = ScriptedModel::new([Reply::text("Hello")]);
    let mut waiting = std::pin::pin!(model.wait_for_request(0));
    assert!(waiting.as_mut().now_or_never().is_none());
    let _ = model.stream(&prompt([ResponseItem::user("Hi")])).await;
    assert_eq!(waiting.await.user_text(), "Hi");
}

#[tokio::test]
async fn a_request_after_the_end_is_refused_unless_the_last_reply_repeats() {
    let model = ScriptedModel::new([Reply::text("Hello")]);
    events(&model).await;
    let error = refusal(&model, vec![]).await;
    assert!(
        error.to_string().starts_with("the script ended after 1 reply, and request 2 needs another"),
        "{error}"
    );
    assert!(!error.is_transient());

    model.extend([Reply::call("a", json!({})).repeated()]);
    for id in ["call_1", "call_2", "call_3"] {
        assert_eq!(items(&model).await[0]["call_id"], id);
    }
}

#[tokio::test]
async fn a_request_that_breaks_pairing_is_refused_and_costs_no_reply() {
    let call = |id: &str| ResponseItem::function_call(id, "ping", "{}");
    let output = |id: &str| ResponseItem::output(PayloadKind::Function, id, "pong");
    let cases = [
        (vec![call("a"), call("b"), output("a")], "the call `b` (item 1) has no output"),
        (vec![output("a"), call("a")], "the output for `a` (item 0) follows no call"),
        (
            vec![call("a"), output("a"), output("a")],
            "the output for `a` (item 2) is the second for that call",
        ),
        (vec![call("a"), output("a"), call("a"), output("a")], "the call id `a` is used again at item 2"),
        (vec![call(""), output("")], "the call at item 0 has no id"),
        (
            vec![call("a"), ResponseItem::output(PayloadKind::Custom, "a", "pong")],
            "the output for `a` (item 1) is of another form than its call",
        ),
        (
            vec![call("a"), ResponseItem::user("Hi"), output("a")],
            "the call `a` (item 0) has no output before the message at item 1",
        ),
    ];
    for (items, fault) in cases {
        let model = ScriptedModel::new([Reply::text("Hello")]);
        assert_eq!(
            refusal(&model, items).await.to_string(),
            format!("the scripted model refuses request 1: {fault}")
        );
        assert_eq!(model.remaining(), 1);
    }
}
