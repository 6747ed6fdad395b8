//! One response in each API's words, for the tests that hold on all three.

use toolyard_providers::{WireApi, assemble};

use crate::*;

pub(crate) const APIS: [WireApi; 3] = [WireApi::Responses, WireApi::Chat, WireApi::Messages];

/// Also checks that it makes no difference how the bytes are cut.
pub(crate) fn assembled(api: WireApi, body: &str) -> (Vec<ModelEvent>, Option<ModelErrorKind>) {
    let whole = assemble(api, [body.as_bytes()]);
    assert_eq!(assemble(api, body.as_bytes().chunks(1)), whole);
    whole
}

pub(crate) fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub(crate) fn items(events: &[ModelEvent]) -> Vec<ResponseItem> {
    let items = events.iter().filter_map(|event| match event {
        ModelEvent::Item(item) => Some(item.clone()),
        _ => None,
    });
    items.collect()
}

fn block_delta(index: usize, delta: Value) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

pub(crate) fn text(api: WireApi, piece: &str) -> Value {
    match api {
        WireApi::Responses => json!({"type": "response.output_text.delta", "delta": piece}),
        WireApi::Chat => chat_streams::delta(json!({"content": piece})),
        _ => block_delta(0, json!({"text": piece})),
    }
}

pub(crate) fn thought(api: WireApi, piece: &str) -> Value {
    match api {
        WireApi::Responses => json!({"type": "response.reasoning_text.delta", "delta": piece}),
        WireApi::Chat => chat_streams::delta(
            json!({"reasoning": piece, "reasoning_details": [{"type": "reasoning.text", "text": piece}]}),
        ),
        _ => block_delta(0, json!({"thinking": piece})),
    }
}

/// The start of call `number` of `f`, whose id is `c` and the number.
pub(crate) fn open_call(api: WireApi, number: usize) -> Value {
    let id = format!("c{number}");
    match api {
        WireApi::Responses => {
            json!({"type": "response.output_item.added", "item": ResponseItem::function_call(id, "f", "")})
        }
        WireApi::Chat => chat_streams::delta(
            json!({"tool_calls": [{"index": number, "id": id, "function": {"name": "f"}}]}),
        ),
        _ => json!({"type": "content_block_start", "index": number + 1,
            "content_block": {"type": "tool_use", "id": id, "name": "f"}}),
    }
}

pub(crate) fn arguments(api: WireApi, number: usize, piece: &str) -> Value {
    match api {
        WireApi::Responses => {
            json!({"type": "response.function_call_arguments.delta", "item_id": format!("c{number}"), "delta": piece})
        }
        WireApi::Chat => {
            chat_streams::delta(json!({"tool_calls": [{"index": number, "function": {"arguments": piece}}]}))
        }
        _ => block_delta(number + 1, json!({"partial_json": piece})),
    }
}

pub(crate) fn end(api: WireApi) -> Value {
    match api {
        WireApi::Responses => completed(),
        WireApi::Chat => chat_streams::stop("stop"),
        _ => json!({"type": "message_stop"}),
    }
}
