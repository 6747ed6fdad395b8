use super::*;

fn text(index: u64, text: &str) -> Value {
    delta(index, "text_delta", "text", text)
}

#[tokio::test]
async fn deltas_come_first_and_usage_counts_cached_tokens() {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20});
    let (events, _) = play([
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        start(0, json!({"type": "text", "text": "On"})),
        text(0, "e"),
        json!({"type": "ping"}),
        json!({"type": "something_new"}),
        stop(0),
        start_call(1, "a"),
        input(1, ""),
        input(1, "{\"b\":"),
        input(1, " 1}"),
        stop(1),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage":
            {"input_tokens": 0, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}}),
        end(),
    ])
    .await;
    let mut usage = TokenUsage::new(125, 9);
    (usage.cached_input_tokens, usage.reasoning_output_tokens) = (100, 4);
    usage.cache_write_input_tokens = 20;
    let mut completion = Completion::new(StopReason::Finished);
    completion.usage = Some(usage);
    let piece = |json| ModelEvent::ArgumentDelta(ArgumentDelta::new("a", "look", json));
    assert_eq!(
        events,
        [
            ModelEvent::TextDelta("On".into()),
            ModelEvent::TextDelta("e".into()),
            piece("{\"b\":"),
            piece(" 1}"),
            ModelEvent::Item(ResponseItem::assistant("One")),
            ModelEvent::Item(call("a", "{\"b\": 1}")),
            ModelEvent::Completed(completion),
        ]
    );
}

#[tokio::test]
async fn calls_survive_every_framing() {
    let whole = |id, n| json!({"type": "tool_use", "id": id, "name": "look", "input": {"n": n}});
    let (a, b) = (start_call(0, "a"), start_call(1, "b"));
    let (one, two) = (r#"{"n":1}"#, r#"{"n":2}"#);
    let plain = vec![a.clone(), input(0, one), stop(0), b.clone(), input(1, two), stop(1)];
    let mut no_index = plain.clone();
    no_index.iter_mut().for_each(|event| drop(event.as_object_mut().unwrap().remove("index")));
    let framings = [
        plain,
        no_index,
        vec![a.clone(), b.clone(), input(1, two), input(0, one), stop(1), stop(0), stop(0)],
        vec![a.clone(), input(0, one), start_call(0, "b"), input(0, two)],
        vec![a.clone(), input(0, "{"), a, input(0, &one[1..]), b, input(1, two)],
        vec![start(3, whole("a", 1)), stop(3), start(7, whole("b", 2)), stop(7)],
        vec![json!({"type": "message_start", "message": {"content": [whole("a", 1), whole("b", 2)]}}); 2],
    ];
    for framing in framings {
        for (ending, announces_calls) in [(end(), false), (reason("tool_use"), true)] {
            let (events, _) = play(framing.iter().cloned().chain([ending])).await;
            assert_eq!(items(&events), [call("a", one), call("b", two)], "{framing:?}");
            let mut completion = Completion::new(StopReason::Finished);
            completion.announces_calls = announces_calls;
            assert_eq!(events.last(), Some(&ModelEvent::Completed(completion)));
        }
    }
}

#[tokio::test]
async fn a_call_without_input_or_id_is_still_a_call() {
    let bare = start(1, json!({"type": "tool_use", "name": "look"}));
    let (events, _) = play([start_call(0, "a"), input(0, ""), stop(0), bare, stop(1), end()]).await;
    assert_eq!(items(&events), [call("a", "{}"), call("", "{}")]);
}

#[tokio::test]
async fn only_the_call_that_was_cut_off_is_incomplete() {
    let endings =
        [("max_tokens", StopReason::TokenLimit), ("model_context_window_exceeded", StopReason::TokenLimit)];
    for (name, expected) in endings {
        for (json, cut) in [("", true), (r#"{"paths":["a"]"#, true), ("{}", false)] {
            let calls = [start_call(0, "a"), stop(0), start_call(1, "b"), input(1, json), stop(1)];
            let (events, _) = play(calls.into_iter().chain([reason(name), end()])).await;
            let incomplete: Vec<_> = items(&events).iter().map(ResponseItem::is_incomplete).collect();
            assert_eq!(incomplete, [false, cut], "{name} {json}");
            assert_eq!(events.last(), Some(&ModelEvent::Completed(Completion::new(expected))));
        }
    }
}

#[tokio::test]
async fn server_tools_are_not_calls_and_cited_text_is_one_message() {
    let search = |input| json!({"type": "server_tool_use", "id": "s", "name": "web_search", "input": input});
    let result = json!({"type": "web_search_tool_result", "tool_use_id": "s", "content": []});
    let (events, _) = play([
        start(0, search(json!({}))),
        input(0, r#"{"query":"q"}"#),
        stop(0),
        start(1, result.clone()),
        stop(1),
        text(2, "It is "),
        stop(2),
        delta(3, "citations_delta", "citation", "source"),
        text(3, "warm."),
        reason("pause_turn"),
        end(),
    ])
    .await;
    let [search, result] = [search(json!({"query": "q"})), result].map(ResponseItem::Other);
    assert_eq!(items(&events), [search, result, ResponseItem::assistant("It is warm.")]);
    assert!(!events.iter().any(|event| matches!(event, ModelEvent::ArgumentDelta(_))));
    assert!(
        matches!(&events[events.len() - 2], ModelEvent::Diagnostic(note) if note.message.contains("paused"))
    );
}

#[tokio::test]
async fn a_stream_that_breaks_before_its_stop_reason_passes_on_no_call() {
    let (events, error) =
        play([start_call(0, "a"), input(0, "{}"), stop(0), start_call(1, "b"), stop(1)]).await;
    assert_eq!(items(&events), []);
    assert_eq!(error.unwrap().kind(), ModelErrorKind::BrokenStream);
    for stray in [input(4, "{}"), json!({"choices": []}), completed()] {
        assert_eq!(play([stray, end()]).await.1.unwrap().kind(), ModelErrorKind::InvalidResponse);
    }
}

#[tokio::test]
async fn errors_have_the_same_kind_inside_a_stream_and_before_it() {
    use ModelErrorKind::*;
    let invalid = "invalid_request_error";
    let cases = [
        (529, "overloaded_error", "Overloaded", Server),
        (500, "api_error", "Internal server error", Server),
        (429, "rate_limit_error", "Too many input tokens per minute", RateLimit),
        (401, "authentication_error", "invalid x-api-key", Authentication),
        (403, "permission_error", "Not for this key", Authentication),
        (402, "billing_error", "Payment failed", Quota),
        (400, invalid, "Your credit balance is too low to access the Anthropic API", Quota),
        (400, invalid, "prompt is too long: 200001 tokens > 200000 maximum", ContextOverflow),
        (400, invalid, "input length and `max_tokens` exceed context limit: 9 + 9 > 10", ContextOverflow),
        (400, invalid, "messages: roles must alternate", InvalidRequest),
        (404, "not_found_error", "model: none", InvalidRequest),
    ];
    for (status, name, message, kind) in cases {
        let body = json!({"type": "error", "error": {"type": name, "message": message}});
        for reply in [Reply::status(status, "", &body), Reply::events([text(0, "Hm"), body])] {
            let error = error_of(provider(&crate::Server::start([reply]).await)).await;
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}
