//! The rule that every provider holds a request to. It shares no code with the runtime that it judges.

use std::collections::{HashMap, HashSet};

use toolyard_extension_api::{History, MessageRole, ResponseItem};

/// Says where `history` fails to have exactly one output for each call, of the call's own form.
pub(crate) fn check(history: &History) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut open = HashMap::new();
    let earliest = |open: &HashMap<&str, (usize, _)>| {
        open.iter()
            .min_by_key(|(_, (index, _))| *index)
            .map(|(id, (index, _))| format!("`{id}` (item {index})"))
    };
    for (index, item) in history.items().enumerate() {
        let id = item.call_id().unwrap_or_default();
        if let Some(kind) = item.call_kind() {
            if id.is_empty() {
                return Err(format!("the call at item {index} has no id"));
            }
            if !seen.insert(id) {
                return Err(format!("the call id `{id}` is used again at item {index}"));
            }
            open.insert(id, (index, kind));
        } else if let Some(kind) = item.output_kind() {
            let fault = match open.remove(id) {
                Some((_, expected)) if expected == kind => continue,
                Some(_) => "is of another form than its call",
                None if seen.contains(id) => "is the second for that call",
                None => "follows no call",
            };
            return Err(format!("the output for `{id}` (item {index}) {fault}"));
        } else if matches!(item, ResponseItem::Message(message) if message.role != MessageRole::Assistant)
            && let Some(call) = earliest(&open)
        {
            return Err(format!("the call {call} has no output before the message at item {index}"));
        }
    }
    earliest(&open).map_or(Ok(()), |call| Err(format!("the call {call} has no output")))
}
