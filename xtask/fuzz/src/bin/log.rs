//! A log of either format that opens gives paired calls, opens after a crash at any byte, can be appended to, and
//! survives being written again as a checkpoint or a fork.
#![no_main]

use std::collections::{HashMap, HashSet};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use toolyard_extension_api::{History, MessageRole, ResponseItem};
use toolyard_fuzz::{choices, with_crlf};
use toolyard_thread::{
    Record, Replayed, ThreadState, Transcript, checkpoint_line, fork, header_line, pair_calls, record_line,
    replay,
};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|log: &[u8]| {
    let Ok(Replayed { state, torn_at, repair, .. }) = replay(log) else { return };
    assert_paired(&resumed(state.clone()));
    assert_eq!(Transcript::of("", log).map(|transcript| transcript.questions), Ok(state.questions()));

    if let Some(log) = with_crlf(log) {
        assert_eq!(open(&log, "with CRLF"), state);
    }
    let mended =
        [&log[..torn_at.unwrap_or(log.len())], repair.as_bytes(), b"{\"type\":\"halted\"}\n"].concat();
    let mut halted = state.clone();
    halted.apply(Record::Halted);
    assert_eq!(open(&mended, "appended to"), halted);

    if [header_line(), header_line().replace('2', "1")]
        .iter()
        .any(|header| log.starts_with(header.as_bytes()))
    {
        // A line that is already torn has no crash of its own to explain it.
        let last_line = log.trim_ascii_end().iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let cut = choices(log).usize(..=last_line);
        assert_paired(&resumed(open(&log[..cut], &format!("cut at {cut}"))));
    }

    let records = fork("", log, usize::MAX).expect("a log that opens can be forked").records;
    let lines: String =
        records.iter().map(|record| record_line(record).expect("a record has a line")).collect();
    assert!(!open((header_line() + &lines).as_bytes(), "forked").can_go_on());

    // Writing prunes what is nested too deep and respells an item with a key twice, so only the shape must stay.
    let line = checkpoint_line(&state).expect("a state has a checkpoint");
    let again = open(line.as_bytes(), "as a checkpoint");
    assert_eq!(
        (again.summary(""), again.settled_history().len(), again.questions().len()),
        (state.summary(""), state.settled_history().len(), state.questions().len())
    );
});

fn open(log: &[u8], how: &str) -> ThreadState {
    replay(log).unwrap_or_else(|damage| panic!("{how}: {damage:?}")).state
}

/// The history as a new owner has it, who also mends what an edit has unpaired.
fn resumed(mut state: ThreadState) -> History {
    state.apply(Record::Halted);
    _ = state.next();
    let mut history = state.history();
    pair_calls(&mut history);
    history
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
