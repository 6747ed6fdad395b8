use toolyard_providers::{WireApi, assemble};

use crate::*;

pub(crate) fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub(crate) fn stop(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// A piece of a call. A negative index and empty strings stand for fields that are absent.
fn piece(index: i64, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let call = json!({"index": (index >= 0).then_some(index), "id": id, "function": {"name": name, "arguments": arguments.into()}});
    delta(json!({"tool_calls": [call]}))
}

fn body(chunks: &[Value], tail: &str) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).chain([tail.to_owned()]).collect()
}

fn read(chunks: &[Value], tail: &str) -> (Vec<ModelEvent>, Option<ModelErrorKind>) {
    wire::assembled(WireApi::Chat, &body(chunks, tail))
}

fn calls(events: &[ModelEvent]) -> Vec<String> {
    let describe = |event: &ModelEvent| match event {
        ModelEvent::Item(item @ ResponseItem::FunctionCall(call)) => {
            let cut = if item.is_incomplete() { " cut" } else { "" };
            Some(format!("{}:{}({}){cut}", call.call_id, call.name, call.arguments))
        }
        _ => None,
    };
    events.iter().filter_map(describe).collect()
}

const DONE: &str = "data: [DONE]";
const X: &str = r#"{"x":1}"#;
const Y: &str = r#"{"y":"\"}é"}"#;

#[test]
fn two_calls_are_told_apart_however_a_server_labels_their_pieces() {
    let ((x1, x2), (y1, y2)) = (X.split_at(3), Y.split_at(9));
    let usual = ["a:f", "b:g"];
    #[rustfmt::skip]
    let cases = [
        ("one-based", vec![(1, "a", "f", x1), (1, "", "", x2), (2, "b", "g", Y)], usual),
        ("one index", vec![(0, "a", "f", X), (0, "b", "g", y1), (0, "", "", y2)], usual),
        ("no index", vec![(-1, "a", "f", x1), (-1, "", "", x2), (-1, "b", "g", Y)], usual),
        ("interleaved", vec![(0, "a", "f", ""), (1, "b", "g", y1), (0, "", "", X), (1, "", "", y2)], usual),
        ("interleaved by id", vec![(0, "a", "f", x1), (0, "b", "g", y1), (0, "a", "", x2), (0, "b", "", y2)], usual),
        ("repeated heads", vec![(0, "a", "f", x1), (0, "a", "f", x2), (0, "a", "f", ""), (1, "b", "g", Y)], usual),
        ("repeated calls", vec![(0, "a", "f", X), (1, "b", "g", Y), (0, "a", "f", X), (1, "b", "g", Y)], usual),
        ("an id for each piece", vec![(0, "a", "f", x1), (0, "z", "", x2), (1, "b", "g", Y)], usual),
        ("an index for each piece", vec![(0, "a", "f", x1), (1, "", "", x2), (2, "b", "g", Y)], usual),
        ("late heads", vec![(0, "", "", x1), (0, "a", "f", x2), (1, "", "g", Y), (1, "b", "", "")], usual),
        ("placeholder", vec![(0, "a", "f", "{}"), (0, "", "", x1), (0, "", "", x2), (1, "b", "g", Y)], usual),
        ("name in pieces", vec![(0, "a", "f", ""), (0, "", "oo", X), (1, "b", "g", Y)], ["a:foo", "b:g"]),
        ("one id", vec![(0, "a", "f", X), (1, "a", "f", y1), (1, "a", "", y2)], ["a:f", "a:f"]),
        ("no ids", vec![(0, "", "f", X), (1, "", "g", Y)], [":f", ":g"]),
        ("no labels", vec![(-1, "", "f", X), (-1, "", "f", Y)], [":f", ":f"]),
        ("no labels, heads apart", vec![(0, "", "f", X), (0, "", "f", ""), (0, "", "", Y)], [":f", ":f"]),
    ];
    for (case, pieces, [first, second]) in cases {
        let pieces = pieces.into_iter().map(|(index, id, name, arguments)| piece(index, id, name, arguments));
        let (events, error) = read(&pieces.chain([stop("stop")]).collect::<Vec<_>>(), DONE);
        assert_eq!(calls(&events), [format!("{first}({X})"), format!("{second}({Y})")], "{case}");
        assert_eq!((events.last(), error), (Some(&finished()), None), "{case}");
    }
}

#[test]
fn calls_come_in_other_shapes_too() {
    let function = json!({"name": "f", "arguments": X});
    for chunk in [
        piece(0, "", "f", json!({"x": 1})),
        delta(json!({"function_call": function, "tool_calls": []})),
        json!({"choices": [{"message": {"tool_calls": [{"function": function}]}}]}),
    ] {
        assert_eq!(calls(&read(&[chunk], DONE).0), [format!(":f({X})")]);
    }
}

#[test]
fn a_call_is_passed_on_when_the_next_begins_and_after_the_text_before_it() {
    let chunks = [delta(json!({"content": "Hi"})), piece(0, "a", "f", X), piece(1, "b", "g", "{")];
    let preview =
        |id, name, text| ModelEvent::ArgumentDelta(ArgumentDelta::new(id, ToolName::plain(name), text));
    let events = vec![
        ModelEvent::TextDelta("Hi".into()),
        preview("a", "f", X),
        ModelEvent::Item(ResponseItem::assistant("Hi")),
        ModelEvent::Item(ResponseItem::function_call("a", "f", X)),
        preview("b", "g", "{"),
    ];
    assert_eq!(read(&chunks, ""), (events, Some(ModelErrorKind::BrokenStream)));
}

#[test]
fn the_token_limit_marks_only_the_call_that_it_cut() {
    for cut in ["", "{\"y\":\"}"] {
        let chunks = [piece(0, "a", "f", ""), piece(1, "b", "g", cut), stop("length"), stop("stop")];
        let (events, _) = read(&chunks, DONE);
        assert_eq!(calls(&events), ["a:f()".to_owned(), format!("b:g({cut}) cut")]);
        assert_eq!(events.last(), Some(&ModelEvent::Completed(Completion::new(StopReason::TokenLimit))));
    }
}

#[test]
fn a_finish_reason_completes_a_stream_that_lacks_done_and_usage_may_follow_it() {
    let usage = json!({"choices": [], "usage": {
        "prompt_tokens": 9, "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens_details": {"reasoning_tokens": 2},
    }});
    let mut tokens = TokenUsage::new(9, 5);
    (tokens.cached_input_tokens, tokens.reasoning_output_tokens) = (4, 2);
    let mut completion = Completion::new(StopReason::Finished);
    completion.usage = Some(tokens);
    assert_eq!(read(&[stop("stop"), usage], ""), (vec![ModelEvent::Completed(completion)], None));
}

#[test]
fn content_may_be_a_list_of_thoughts_and_text() {
    let parts = json!([{"type": "thinking", "thinking": [{"text": "Hm"}]}, {"type": "text", "text": "Hi"}]);
    let (events, _) = read(&[delta(json!({"content": parts}))], DONE);
    assert_eq!(events[..2], [ModelEvent::ReasoningDelta("Hm".into()), ModelEvent::TextDelta("Hi".into())]);
}

#[test]
fn errors_inside_a_stream_are_typed() {
    use ModelErrorKind::*;
    for (tail, kind) in [
        (r#"data: {"error": {"code": 429, "message": "No."}, "choices": []}"#, RateLimit),
        (r#"data: [{"error": {"code": 401, "message": "No."}}]"#, Authentication),
        (r#"data: {"choices": [{"error": {"code": 402}, "finish_reason": "error"}]}"#, Quota),
        (r#"data: {"object": "error", "message": "The maximum context length is 9."}"#, ContextOverflow),
        (r#"data: {"choices": [{"finish_reason": "error"}]}"#, Server),
        ("event: error\ndata: Oops", Server),
        (r#"data: {"type": "response.created"}"#, InvalidResponse),
        ("data: <html>", InvalidResponse),
        (r#"data: {"choi"#, BrokenStream),
    ] {
        let (events, error) = read(&[piece(0, "a", "f", "{")], tail);
        assert_eq!((calls(&events), error), (vec![], Some(kind)), "{tail}");
    }
}

#[test]
fn a_stream_cut_at_any_byte_yields_no_partial_call() {
    let body = body(&[piece(0, "a", "f", X), piece(1, "b", "g", &Y[..9]), piece(1, "", "", &Y[9..])], DONE);
    let whole = [format!("a:f({X})"), format!("b:g({Y})")];
    for end in 0..body.len() {
        let (events, error) = assemble(WireApi::Chat, [&body.as_bytes()[..end]]);
        assert!(whole.starts_with(&calls(&events)) && error.is_some(), "{end}: {events:?}");
    }
}
