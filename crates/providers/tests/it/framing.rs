//! Bodies that are not quite the stream that was asked for.

use toolyard_providers::WireApi;

use crate::wire::*;
use crate::*;

/// The text, the reasoning and the arguments that came as deltas.
fn shown(events: &[ModelEvent]) -> [String; 3] {
    let mut shown = <[String; 3]>::default();
    for event in events {
        match event {
            ModelEvent::TextDelta(text) => shown[0].push_str(text),
            ModelEvent::ReasoningDelta(text) => shown[1].push_str(text),
            ModelEvent::ArgumentDelta(delta) => shown[2].push_str(&delta.delta),
            _ => {}
        }
    }
    shown
}

#[test]
fn events_need_no_blank_line_and_may_span_lines() {
    for api in APIS {
        let events = [text(api, "One, "), text(api, "two}"), end(api)];
        let expected = assembled(api, &sse(events.clone()));
        assert_eq!(items(&expected.0), [ResponseItem::assistant("One, two}")]);
        let spanning = |event: &Value| format!("data: {event:#}").replace('\n', "\ndata: ");
        let layouts: [&dyn Fn(&Value) -> String; 6] = [
            &|event| format!("data: {event}\n"),
            &|event| format!("data:{event}\r"),
            &|event| format!("event: ping\ndata: alive\nevent: message\r\ndata: {event}\r\n: hm\n"),
            &|event| format!("id: 1\ndata: {event}\nevent: message\n\n"),
            &|event| spanning(event) + "\n\n",
            &|event| spanning(event) + "\n",
        ];
        for layout in layouts {
            let body: String = events.iter().map(layout).collect();
            assert_eq!(assembled(api, &body), expected, "{body}");
        }
        for error in ["data: {\"code\": 402}\nevent: error\n\n", "error: {\"code\": 402}\n\n"] {
            assert_eq!(assembled(api, error).1, Some(ModelErrorKind::Quota), "{api:?} {error}");
        }
    }
}

#[tokio::test]
async fn a_line_is_an_event_as_soon_as_it_ends() {
    let body = format!("data: {}\ndata: [DONE]\n", text(WireApi::Chat, "Hi"));
    let server = Server::start([Reply::chunks([body]).unfinished()]).await;
    let (events, _) = ask(&client(server.provider().wire_api(WireApi::Chat)), &hello()).await;
    assert_eq!(events.last(), Some(&finished()));
}

/// Writes `<` as the first half of 😀, `>` as its second half, and `|` as the second half of 😁.
fn with_halves(events: impl IntoIterator<Item = Value>) -> String {
    sse(events).replace('<', "\\ud83d").replace('>', "\\uDE00").replace('|', "\\ude01")
}

#[test]
fn the_halves_of_a_character_are_joined_in_any_streamed_string() {
    for (pieces, whole) in [
        (&["a<", ">b"][..], "a😀b"),
        (&["<", "", "><", "|", "<>"], "😀😁😀"),
        (&["a<", "b", ">", "c<d>", "\\ud83d"], "a\u{fffd}b\u{fffd}c\u{fffd}d\u{fffd}\\ud83d"),
    ] {
        for api in APIS {
            let read = |event: &dyn Fn(&str) -> Value| {
                let deltas = pieces.iter().flat_map(|piece| [event(piece), json!({"type": "ping"})]);
                let (events, error) = assembled(api, &with_halves(deltas.chain([end(api)])));
                assert_eq!(error, None);
                events
            };
            let events = read(&|piece| text(api, piece));
            assert_eq!((&*shown(&events)[0], items(&events)), (whole, vec![ResponseItem::assistant(whole)]));

            let events = read(&|piece| thought(api, piece));
            assert_eq!(shown(&events)[1], whole, "{api:?}");
            let copies = json!(items(&events)).to_string().matches(&json!(whole).to_string()).count();
            assert_eq!(copies, [0, 2, 1][APIS.iter().position(|other| *other == api).unwrap()], "{events:?}");
        }
    }
}

#[test]
fn each_call_has_its_own_halves_and_one_that_stays_alone_is_replaced() {
    for api in APIS {
        let whole = [("c0", r#"{"a":"😀"}"#), ("c1", r#"{"b":"😁\ufffd"}"#)];
        let mut events = vec![
            open_call(api, 0),
            open_call(api, 1),
            arguments(api, 0, r#"{"a":"<"#),
            arguments(api, 1, r#"{"b":"<"#),
            arguments(api, 0, r#">"}"#),
            arguments(api, 1, r#"|\ud83d"}"#),
        ];
        if api == WireApi::Responses {
            let sent =
                whole.map(|(id, json)| ResponseItem::function_call(id, "f", json.replace("fffd", "d83d")));
            events.extend(sent.map(done));
        }
        let (events, _) = assembled(api, &with_halves(events.into_iter().chain([end(api)])));
        assert_eq!(items(&events), whole.map(|(id, json)| ResponseItem::function_call(id, "f", json)));
        assert_eq!(shown(&events)[2], r#"{"a":"{"b":"😀"}😁\ud83d"}"#);

        let (events, _) = assembled(api, &with_halves([text(api, "a<"), end(api)]));
        assert_eq!(
            (&*shown(&events)[0], items(&events)),
            ("a\u{fffd}", vec![ResponseItem::assistant("a\u{fffd}")])
        );
    }
}

fn document(api: WireApi) -> Value {
    let (a, b) =
        (ResponseItem::function_call("a", "f", "{}"), ResponseItem::function_call("b", "f", r#"{"x":1}"#));
    match api {
        WireApi::Responses => json!({
            "status": "incomplete", "error": null, "incomplete_details": {"reason": "max_output_tokens"},
            "output": [{"type": "reasoning", "summary": [{"text": "Hm."}]}, ResponseItem::assistant("Hi."), a, b],
            "usage": {"input_tokens": 9, "output_tokens": 4, "cost_in_usd_ticks": 2_500_000_000_u64,
                "input_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 3}},
        }),
        WireApi::Chat => json!({
            "choices": [{"finish_reason": "length", "message": {"reasoning": "Hm.", "content": "Hi.", "tool_calls": [
                {"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}},
                {"index": 0, "id": "b", "function": {"name": "f", "arguments": {"x": 1}}},
            ]}}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 4,
                "cost": 0.05, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.2},
                "prompt_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 3}},
        }),
        _ => json!({
            "type": "message", "stop_reason": "max_tokens",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "Hi."},
                {"type": "tool_use", "id": "a", "name": "f", "input": {}},
                {"type": "tool_use", "id": "b", "name": "f", "input": {"x": 1}},
            ],
            "usage": {"input_tokens": 4, "output_tokens": 4, "cache_read_input_tokens": 2,
                "cache_creation_input_tokens": 3, "cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}},
        }),
    }
}

#[tokio::test]
async fn plain_json_is_a_whole_response_with_its_usage_and_cost() {
    let mut usage = TokenUsage::new(9, 4);
    (usage.cached_input_tokens, usage.cache_write_input_tokens) = (2, 3);
    usage.cost = Cost::from_dollars(0.25);
    let mut completion = Completion::new(StopReason::TokenLimit);
    completion.usage = Some(usage);
    let expected = [
        ResponseItem::assistant("Hi."),
        ResponseItem::function_call("a", "f", "{}"),
        ResponseItem::function_call("b", "f", r#"{"x":1}"#),
    ];
    for api in APIS {
        let body = format!("\n \n{:#}", document(api));
        for label in ["content-type: application/json", ""] {
            let server = Server::start([Reply::status(200, label, &body)]).await;
            let (events, error) = ask(&client(server.provider().wire_api(api)), &hello()).await;
            assert_eq!((error, &shown(&events)[..2]), (None, &["Hi.".to_owned(), "Hm.".to_owned()][..]));
            assert!(
                matches!(&items(&events)[..], [ResponseItem::Reasoning(_), rest @ ..] if rest == expected)
            );
            assert_eq!(events.last(), Some(&ModelEvent::Completed(completion.clone())), "{api:?}");
        }
        let (events, error) = assembled(api, &body[..body.len() - 1]);
        assert_eq!((events, error), (vec![], Some(ModelErrorKind::BrokenStream)));
    }
}

#[tokio::test]
async fn a_body_that_is_no_response_of_the_api_points_at_the_settings() {
    for api in APIS {
        let others = APIS.into_iter().filter(|other| *other != api).map(|other| document(other).to_string());
        for body in others.chain(["{}", "[1]", "It works", "status: up\n"].map(String::from)) {
            let server = Server::start([Reply::status(200, "content-type: application/json", &body)]).await;
            let error = error_of(server.provider().wire_api(api)).await;
            assert!(
                !error.is_transient() && error.to_string().ends_with("base_url and wire_api"),
                "{body}: {error}"
            );
        }
    }
}
