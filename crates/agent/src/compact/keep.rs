//! What outlives a compaction, and where a history may be cut.

use std::collections::{HashMap, HashSet};

use toolyard_extension_api::{
    History, HistoryEntry, Message, MessageRole, ResponseItem, ToolSearchCall, ToolSearchOutput,
};
use toolyard_thread::{Note, estimate_tokens};

const FOUND: &str = "These searches are from earlier in the conversation.";

/// A message of the user or the host, as opposed to a part of a response or an output.
fn as_input(item: &ResponseItem) -> Option<&Message> {
    match item {
        ResponseItem::Message(message) if message.role != MessageRole::Assistant => Some(message),
        _ => None,
    }
}

/// The places of the turn's `input` and of what was added to it since; outside a turn, of the user's last message.
pub(crate) fn request(history: &History, input: Option<&Message>) -> Vec<usize> {
    let messages = history.items().enumerate().filter_map(|(index, item)| {
        let message = as_input(item)?;
        (Some(message) == input || Note::of(item).is_none()).then_some((index, message))
    });
    let messages: Vec<_> = messages.collect();
    let start = (messages.iter().rposition(|(_, message)| Some(*message) == input))
        .or_else(|| messages.iter().rposition(|(_, message)| message.role == MessageRole::User));
    messages.iter().skip(start.unwrap_or(usize::MAX)).map(|(index, _)| *index).collect()
}

/// Whether there is more than the request and the agent's notes.
pub(crate) fn has_past(history: &History, request: &[usize]) -> bool {
    let mut items = history.items().enumerate();
    items.any(|(index, item)| request.binary_search(&index).is_err() && Note::of(item).is_none())
}

/// Splits a history into what must stay whole: a message, or a response with its reasoning, calls and outputs.
pub(super) fn groups(history: &History) -> Vec<Vec<&HistoryEntry>> {
    let mut groups: Vec<Vec<&HistoryEntry>> = Vec::new();
    let (mut open_calls, mut ended) = (0_usize, true);
    for entry in history.iter() {
        let (is_input, is_output) = (as_input(&entry.item).is_some(), entry.item.output_kind().is_some());
        match groups.last_mut() {
            Some(group) if open_calls > 0 || !(ended || is_input) => group.push(entry),
            _ => groups.push(vec![entry]),
        }
        open_calls += usize::from(entry.item.call_kind().is_some());
        open_calls = open_calls.saturating_sub(usize::from(is_output));
        ended = is_input || is_output;
    }
    groups
}

/// Where the newest groups start that together fit in `tokens`.
pub(super) fn recent_start(history: &History, mut tokens: u64) -> usize {
    let mut start = history.len();
    for group in groups(history).iter().rev() {
        let Some(left) = tokens.checked_sub(group.iter().map(|entry| estimate_tokens(&entry.item)).sum())
        else {
            break;
        };
        (tokens, start) = (left, start - group.len());
    }
    start
}

/// Appends the messages of the request that `new` lacks.
pub(crate) fn restore_request(old: &History, request: &[usize], new: &mut History) {
    for entry in request.iter().filter_map(|&index| old.get(index)) {
        if !new.items().rev().any(|item| *item == entry.item) {
            new.push(entry.clone());
        }
    }
}

/// Puts the newest statement of each thing that still holds first, as in a new thread, in place of all others.
pub(crate) fn restore_situation(old: &History, new: &mut History) {
    for kind in [Note::Mode, Note::Briefing, Note::Situation] {
        let is_kind = |entry: &&HistoryEntry| Note::of(&entry.item) == Some(kind);
        if let Some(newest) = old.iter().rev().find(is_kind) {
            *new = [newest].into_iter().chain(new.iter().filter(|entry| !is_kind(entry))).cloned().collect();
        }
    }
}

/// Puts back the searches that `new` lacks, since their outputs are what declares the tools that they found.
///
/// The newest that fit in `tokens` are kept. Says how many did not.
pub(crate) fn restore_searches(
    old: &History,
    request: &[usize],
    new: &mut History,
    mut tokens: u64,
) -> usize {
    let mut searches = lost_searches(old, new);
    let found = searches.len();
    searches.reverse();
    searches.retain(|pair| {
        let left = tokens.checked_sub(pair.iter().map(estimate_tokens).sum());
        left.inspect(|left| tokens = *left).is_some()
    });
    let forgotten = found - searches.len();
    if searches.is_empty() {
        return forgotten;
    }
    // A conversation must open with a message. Ahead of the request, a call needs no reasoning or signature.
    let is_request = |item: &ResponseItem| {
        request.iter().any(|&index| old.get(index).is_some_and(|entry| entry.item == *item))
    };
    let mut rest = new.iter().peekable();
    let opening = rest.next_if(|first| {
        as_input(&first.item).is_some_and(|message| message.role == MessageRole::User)
            && !is_request(&first.item)
    });
    let mut restored =
        History::from_iter([opening.cloned().unwrap_or_else(|| Note::FoundTools.saying(FOUND).into())]);
    restored.extend(searches.into_iter().rev().flatten());
    restored.extend(rest.cloned());
    *new = restored;
    forgotten
}

/// Each with only the hits that no earlier one had. They are made afresh, because a provider refuses an item id of its
/// own whose reasoning is gone.
fn lost_searches(old: &History, new: &History) -> Vec<[ResponseItem; 2]> {
    let kept: HashSet<_> = new.items().filter_map(ResponseItem::call_id).collect();
    let (mut queries, mut seen, mut searches) = (HashMap::new(), HashSet::new(), Vec::new());
    for item in old.items() {
        let Some(id) = item.call_id().filter(|id| !kept.contains(id)) else { continue };
        match item {
            ResponseItem::ToolSearchCall(call) if item.call_kind().is_some() => {
                queries.insert(id, &call.arguments);
            }
            ResponseItem::ToolSearchOutput(output) => {
                let Some(query) = queries.remove(id) else { continue };
                let hits: Vec<_> = output.tools.iter().filter(|hit| seen.insert(*hit)).cloned().collect();
                if !hits.is_empty() {
                    searches.push([
                        ResponseItem::ToolSearchCall(ToolSearchCall::new(id, query.clone())),
                        ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(id, hits)),
                    ]);
                }
            }
            _ => {}
        }
    }
    searches
}
