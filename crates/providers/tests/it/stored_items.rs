//! An item must be a call both before and after a log or a request has carried it as JSON, or at neither time.

use toolyard_providers::{WireApi, assemble};

use super::*;

fn events(api: WireApi, data: [&str; 2]) -> Vec<ModelEvent> {
    let body = data.map(|data| format!("data: {data}\n\n")).concat();
    assemble(api, [body.as_bytes()]).0
}

#[test]
fn a_call_with_a_key_twice_is_still_a_call() {
    let call = r#"{"type":"function_call","call_id":"a","name":"ping","name":"ping","arguments":"{}"}"#;
    let done = format!(r#"{{"type":"response.output_item.done","item":{call}}}"#);
    assert_eq!(
        events(WireApi::Responses, [&done, &completed().to_string()]),
        [ModelEvent::Item(ResponseItem::function_call("a", "ping", "{}")), finished()]
    );
}

#[test]
fn a_block_of_messages_that_would_read_back_as_a_call_is_dropped() {
    let start = r#"{"type":"content_block_start","index":0,"content_block":{"type":"function_call"}}"#;
    let events = events(WireApi::Messages, [start, r#"{"type":"message_stop"}"#]);
    assert!(
        matches!(&events[..], [ModelEvent::Diagnostic(warning), ModelEvent::Completed(_)]
            if warning.to_string().contains("check wire_api")),
        "{events:?}"
    );
}
