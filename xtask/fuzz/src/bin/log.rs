//! A thread log that opens gives paired calls, opens after a crash at any byte, and survives being written again.
#![no_main]

use std::collections::{HashMap, HashSet};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;
use toolyard_agent::parse_thread_log;
use toolyard_extension_api::{History, MessageRole, ResponseItem};
use toolyard_fuzz::{choices, with_crlf};

const HEADER: &str = "{\"format\":\"toolyard-thread\",\"version\":1}\n";

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|log: &[u8]| {
    let Ok((history, _)) = parse_thread_log(log) else { return };
    assert_paired(&history);

    if let Some(log) = with_crlf(log) {
        assert_eq!(open(&log, "with CRLF"), history);
    }
    if log.starts_with(HEADER.as_bytes()) {
        // A line that is already torn has no crash of its own to explain it.
        let last_line = log.trim_ascii_end().iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let cut = choices(log).usize(..=last_line);
        assert_paired(&open(&log[..cut], &format!("cut at {cut}")));
    }

    // An item with a key twice is kept as unknown, and reads as known once it is written. Only an edit makes one.
    if history.items().any(|item| matches!(item, ResponseItem::Other(json) if serde_json::from_value::<ResponseItem>(json.clone()).is_ok_and(|read| read != *item))) {
        return;
    }
    let rewritten = format!("{HEADER}{}\n", json!({"type": "history", "entries": history}));
    match parse_thread_log(rewritten.as_bytes()) {
        Ok(again) => assert_eq!(again, (history, Vec::new())),
        // The real writer prunes what is nested this deep.
        Err(error) => assert!(error.to_string().contains("recursion limit"), "{error}"),
    }
});

fn open(log: &[u8], how: &str) -> History {
    parse_thread_log(log).unwrap_or_else(|error| panic!("{how}: {error}")).0
}

/// Each call has an id of its own, and one output of its form before the user or the host speaks again.
fn assert_paired(history: &History) {
    let (mut used, mut waiting) = (HashSet::new(), HashMap::new());
    for item in history.items() {
        let id = item.call_id().unwrap_or_default();
        if let Some(kind) = item.call_kind() {
            assert!(!id.is_empty() && used.insert(id), "the id `{id}` is empty or taken: {history:?}");
            waiting.insert(id, kind);
        } else if let Some(kind) = item.output_kind() {
            assert_eq!(waiting.remove(id), Some(kind), "the output `{id}` has no call: {history:?}");
        } else if matches!(item, ResponseItem::Message(message) if message.role != MessageRole::Assistant) {
            assert!(waiting.is_empty(), "a message parts a call from its output: {history:?}");
        }
    }
    assert!(waiting.is_empty(), "a call has no output: {history:?}");
}
