use std::time::Duration;

use crate::*;

async fn read(reply: Reply) -> (Vec<ModelEvent>, Option<ModelError>) {
    ask(&client(Server::start([reply]).await.provider()), &hello()).await
}

fn added(id: &str) -> Value {
    json!({"type": "response.output_item.added", "item": ResponseItem::function_call(id, "f", "")})
}

fn call(id: &str) -> ResponseItem {
    ResponseItem::function_call(id, "f", "{}")
}

#[tokio::test]
async fn deltas_items_and_usage_come_through_however_the_bytes_are_cut() {
    let events = [
        json!({"type": "response.novel", "delta": {"a": 1}}),
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Hm."}),
        json!({"type": "response.output_text.delta", "delta": "Voilà"}),
        done(ResponseItem::assistant("Voilà")),
        added("c1"),
        added("c2"),
        json!({"type": "response.function_call_arguments.delta", "item_id": "c1", "delta": "{}"}),
        done(call("c2")),
        done(call("c1")),
        json!({"type": "response.completed", "response": {"output": [call("c1"), call("c2")],
            "usage": {"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 2}}}}),
    ];
    // A byte order mark, comments, CRLF, and no blank line at the end.
    let text =
        format!("\u{feff}{}", events.map(|event| format!("data: {event}")).join("\r\n\r\n: ping\r\n\r\n"));
    let (mut completion, mut usage) = (Completion::new(StopReason::Finished), TokenUsage::new(9, 4));
    usage.cached_input_tokens = 2;
    completion.usage = Some(usage);
    let expected = vec![
        ModelEvent::ReasoningDelta("Hm.".into()),
        ModelEvent::TextDelta("Voilà".into()),
        ModelEvent::Item(ResponseItem::assistant("Voilà")),
        ModelEvent::ArgumentDelta(ArgumentDelta::new("c1", "f", "{}")),
        ModelEvent::Item(call("c2")),
        ModelEvent::Item(call("c1")),
        ModelEvent::Completed(completion),
    ];
    assert_eq!(read(Reply::chunks(text.chars().map(String::from))).await, (expected, None));
}

#[tokio::test]
async fn items_that_only_the_completion_lists_are_not_lost() {
    let end = json!({"type": "response.completed", "response": {"output": [call("c1")]}});
    assert_eq!(read(Reply::events([added("c1"), end])).await.0, [ModelEvent::Item(call("c1")), finished()]);
}

#[tokio::test]
async fn calls_that_the_token_limit_cut_off_are_passed_on_as_incomplete() {
    let cut = json!({"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{", "status": "incomplete"});
    let (events, _) =
        read(Reply::events([done(cut), added("c2"), json!({"type": "response.incomplete"})])).await;
    let [ModelEvent::Item(first), ModelEvent::Item(second), ModelEvent::Completed(end)] = &events[..] else {
        panic!("{events:?}")
    };
    assert!(first.is_incomplete() && second.is_incomplete());
    assert_eq!(end.stop, StopReason::TokenLimit);
}

#[tokio::test]
async fn a_stream_that_ends_early_keeps_its_calls_and_is_broken() {
    for tail in [": nothing", "data: {\"type\":\"resp", "data: [DONE]\n\n"] {
        let (events, error) = read(Reply::chunks([format!("data: {}\n\n{tail}", done(call("c1")))])).await;
        assert_eq!(events, [ModelEvent::Item(call("c1"))]);
        assert_eq!(error.unwrap().kind(), ModelErrorKind::BrokenStream);
    }
}

#[tokio::test]
async fn a_call_arrives_before_the_response_ends_and_silence_times_out() {
    let server = Server::start([Reply::events([done(call("c1"))]).unfinished()]).await;
    let client = client(server.provider().stream_idle_timeout(Duration::from_secs(77)));
    let mut stream = client.stream(&hello()).await.unwrap().skip(1);
    assert_eq!(stream.next().await, Some(Ok(ModelEvent::Item(call("c1")))));
    tokio::time::pause();
    let error = stream.next().await.unwrap().unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("no content came for 77s"), "{error}");
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn the_size_limit_is_on_one_event_and_does_not_wait_for_its_end() {
    let small = format!("data: {}\n\n", json!({"type": "response.output_text.delta", "delta": "x"}));
    let server = Server::start([
        Reply::chunks([small.repeat(100), format!("data: {}\n\n", completed())]),
        Reply::events([done(ResponseItem::assistant("x".repeat(1000))), completed()]),
        Reply::chunks(vec!["data: xxxx".to_owned(); 200]).unfinished(),
    ])
    .await;
    let provider = server.provider().max_event_bytes(1000);
    assert_eq!(ask(&client(provider.clone()), &hello()).await.1, None);
    for _ in 0..2 {
        let error = error_of(provider.clone()).await;
        assert!(!error.is_transient() && error.to_string().contains("limit of 1000 bytes"), "{error}");
    }
}

#[tokio::test]
async fn a_repeated_event_does_not_repeat_its_call() {
    let mut opening = added("c1");
    opening["output_index"] = 0.into();
    let events = [opening.clone(), opening, done(call("c1")), done(call("c1")), completed()];
    assert_eq!(read(Reply::events(events)).await.0, [ModelEvent::Item(call("c1")), finished()]);

    let announced_anew = [added("c1"), done(call("c1")), added("c1"), done(call("c1")), completed()];
    assert_eq!(read(Reply::events(announced_anew)).await.0.len(), 3);
}

#[tokio::test]
async fn a_call_that_only_the_completion_lists_follows_the_streamed_text() {
    let words = ResponseItem::assistant("Next.");
    let end = json!({"type": "response.completed", "response": {"output": [words, call("c1")]}});
    let (events, _) = read(Reply::events([done(&words), end])).await;
    assert_eq!(events, [ModelEvent::Item(words), ModelEvent::Item(call("c1")), finished()]);
}

#[tokio::test]
async fn a_stream_of_another_api_points_at_the_setting() {
    for event in [json!({"choices": []}), json!({"type": "message_start"})] {
        let error = read(Reply::events([event])).await.1.unwrap();
        assert!(!error.is_transient() && error.to_string().contains("check wire_api"), "{error}");
    }
}

#[tokio::test]
async fn pings_and_errors_may_be_plain_text() {
    let body = "event: ping\ndata: alive\n\nevent: error\ndata: The prompt is too long\n\n";
    let error = read(Reply::chunks([body.to_owned()])).await.1.unwrap();
    assert_eq!(error.kind(), ModelErrorKind::ContextOverflow);
}
