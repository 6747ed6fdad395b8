//! On every API, a response gives the same events however its bytes arrive, and ends in exactly one way.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use toolyard_extension_api::{ModelEvent, ResponseItem};
use toolyard_fuzz::{choices, with_crlf};
use toolyard_providers::{WireApi, assemble};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|body: &[u8]| {
    for api in [WireApi::Responses, WireApi::Chat, WireApi::Messages] {
        check(api, body);
    }
});

fn check(api: WireApi, body: &[u8]) {
    let whole = assemble(api, [body]);
    let mut rng = choices(body);
    let mean = rng.u8(1..64);
    assert_eq!(assemble(api, body.split_inclusive(|_| rng.u8(..mean) == 0)), whole, "{api:?}, in chunks");
    if let Some(body) = with_crlf(body) {
        assert_eq!(assemble(api, body.chunks(mean.into())), whole, "{api:?}, with CRLF");
    }

    let (events, error) = whole;
    let completion = events.iter().position(|event| matches!(event, ModelEvent::Completed(_)));
    match error {
        None => assert_eq!(completion.map(|at| at + 1), Some(events.len()), "{api:?}: {events:?}"),
        Some(_) => assert_eq!(completion, None, "{api:?} completed and failed"),
    }

    let (mut shown, mut kept) = (String::new(), String::new());
    for event in &events {
        match event {
            ModelEvent::TextDelta(text) => shown.push_str(text),
            ModelEvent::Item(item) => {
                if let ResponseItem::Message(message) = item {
                    kept.push_str(&message.text());
                }
                check_item(item);
            }
            _ => {}
        }
    }
    // On Responses the server repeats the text itself, and blocks of Messages may interleave.
    if api == WireApi::Chat && error.is_none() {
        assert_eq!(kept, shown, "the history must have the text that the user saw");
    }
}

/// An item is logged and sent back as JSON, and must not turn into a call, or cease to be one, on the way.
fn check_item(item: &ResponseItem) {
    let json = serde_json::to_value(item).expect("an item must serialise");
    assert!(json.is_object(), "{json}");
    let read: ResponseItem = serde_json::from_value(json).expect("an item must be read back");
    assert_eq!((read.call_kind(), read.call_id()), (item.call_kind(), item.call_id()), "{item:?}");
}
