use std::collections::{HashMap, HashSet, VecDeque};

use toolyard_protocol::{History, HistoryEntry, MessageRole, PayloadKind, ResponseItem};

pub(crate) const INTERRUPTED: &str =
    "interrupted, outcome unknown: the call may or may not have taken effect. Check before you repeat it.";

/// Makes a history valid for a request: exactly one output for each call, and no output without its call.
///
/// A call whose output is missing gets one that says so, and is not run again. An output without a call is dropped.
/// A call whose id is missing or was used before gets a new one, and an output moves ahead of any message of the user
/// or the host that parts it from its call. Says whether anything had to change.
///
/// A `ToolCallRuntime` that is drained leaves nothing to mend. Call this on a history that
/// was loaded or cut, or whose runtime was dropped.
pub fn pair_calls(history: &mut History) -> bool {
    let matching = Matching::of(history);
    if matching.sound {
        return false;
    }
    let taken: HashSet<_> = history.items().filter_map(ResponseItem::call_id).collect();
    let mut fresh = (1_u64..).map(|n| format!("call_{n}")).filter(|id| !taken.contains(id.as_str()));
    let mut used = HashSet::new();
    let mut mended = History::new();
    // The outputs of the current run of calls, which follow it in call order.
    let mut outputs = Vec::new();
    for (index, entry) in history.iter().enumerate() {
        let mut entry = entry.clone();
        if let Some(kind) = entry.item.call_kind() {
            let recorded = matching.outputs.get(&index).and_then(|&output| history.get(output));
            let mut id = entry.item.call_id().unwrap_or_default().to_owned();
            let mut output = recorded.cloned().unwrap_or_else(|| stand_in(kind, "", INTERRUPTED.to_owned()));
            if id.is_empty() || !used.insert(id.clone()) {
                id = fresh.next().unwrap_or_default();
            }
            entry.item.set_call_id(&id);
            output.item.set_call_id(id);
            outputs.push(output);
        } else if entry.item.output_kind().is_some() {
            mended.extend(outputs.drain(..));
            continue;
        } else if ends_response(&entry.item) {
            mended.extend(outputs.drain(..));
        }
        mended.push(entry);
    }
    mended.extend(outputs);
    *history = mended;
    true
}

struct Matching {
    /// The place of each call's output, by the place of the call.
    outputs: HashMap<usize, usize>,
    sound: bool,
}

impl Matching {
    fn of(history: &History) -> Self {
        let mut open: HashMap<&str, VecDeque<(usize, PayloadKind)>> =
            HashMap::with_capacity(history.len() / 2);
        let mut outputs = HashMap::with_capacity(history.len() / 2);
        let (mut calls, mut sound, mut response_start) = (0, true, 0);
        for (index, item) in history.items().enumerate() {
            let id = item.call_id().unwrap_or_default();
            if let Some(kind) = item.call_kind() {
                calls += 1;
                sound &= !id.is_empty() && !open.contains_key(id);
                let waiting = open.entry(id).or_default();
                // A repeated id takes over from a call that an earlier response left open.
                if waiting.front().is_some_and(|call| call.0 < response_start) {
                    waiting.clear();
                }
                waiting.push_back((index, kind));
            } else if let Some(kind) = item.output_kind() {
                response_start = index;
                match open.get_mut(id).and_then(|waiting| waiting.pop_front_if(|call| call.1 == kind)) {
                    Some((call, _)) => _ = outputs.insert(call, index),
                    None => sound = false,
                }
            } else if ends_response(item) {
                response_start = index;
                sound &= outputs.len() == calls;
            }
        }
        Self { sound: sound && outputs.len() == calls, outputs }
    }
}

/// Whether this is a message of the user or the host, before which APIs want every output.
fn ends_response(item: &ResponseItem) -> bool {
    matches!(item, ResponseItem::Message(message) if message.role != MessageRole::Assistant)
}

/// The failed output of a call that gave none.
pub(crate) fn stand_in(kind: PayloadKind, call_id: &str, text: String) -> HistoryEntry {
    let mut entry = HistoryEntry::new(ResponseItem::output(kind, call_id, text.as_str()));
    entry.failed = true;
    entry.note = (kind == PayloadKind::ToolSearch).then_some(text);
    entry
}
