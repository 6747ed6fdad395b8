//! Holds the witnesses of a conversation against each other. It shares no code with the runtime that it judges.

use std::collections::{HashMap, HashSet};

use toolyard::models::MessageRole;
use toolyard::{CallOutcome, History, ResponseItem};
use toolyard_testkit::Request;

use super::ledger::{Book, Sightings};
use super::model::turn_of;
use super::script::{TURNS, Tag};
use super::tally::Breach;

/// How the output starts of a call that never reached its handler.
const NOT_RUN: &str = "Tool call not run";

/// Each call began and ended once, or once more for each wait, in the same way for the observer and the host.
///
/// It ran at most once, unless it is safe to repeat and its log was cut short.
pub(super) fn calls(book: &mut Book) {
    let mut found = Vec::new();
    let mut tags = HashSet::new();
    let waits = |seen: &Sightings| seen.ends.iter().filter(|end| **end == CallOutcome::Waiting).count();
    let all = book.calls.iter().chain(book.cut_calls.iter().map(|(id, call)| (id, call)));
    for (id, call) in all {
        let witnesses = [&call.observed, &call.announced];
        let is_twin = call.tag.is_some_and(|tag| !tags.insert(tag) && !book.cut_turns.contains(&tag.turn));
        let breach = if witnesses.iter().any(|seen| seen.ends.len() > waits(seen) + 1) {
            Breach::SecondOutcome
        } else if witnesses.iter().any(|seen| seen.starts > waits(seen) + 1) || is_twin {
            Breach::Repeated
        } else if witnesses.iter().any(|seen| seen.ends.len() < seen.starts.max(1)) {
            Breach::NoOutcome
        } else if call.observed != call.announced || call.observed.starts != call.observed.ends.len() {
            Breach::WrongOutcome
        } else {
            continue;
        };
        found.push((breach, call.tag, format!("`{id}`: {call:?}")));
    }
    for (tag, count) in &book.executions {
        let may_repeat = book.safe.contains(tag) && book.cut_turns.contains(&tag.turn);
        if *count > 1 + u32::from(may_repeat) {
            found.push((Breach::Repeated, Some(*tag), format!("{tag} ran {count} times")));
        } else if !tags.contains(tag) {
            found.push((Breach::NoOutcome, Some(*tag), format!("{tag} ran, and no observer heard of it")));
        }
    }
    book.tally.calls += tags.len() as u64;
    report(book, found);
}

/// Every request pairs its calls, and the closing one gives each call the output that the host was told of.
pub(super) fn requests(book: &mut Book, requests: &[Request]) {
    let closing = book.first_turn + TURNS - 1;
    for request in requests {
        // A server that refuses a request keeps only its body.
        let Some(turn) = turn_of(request.history()) else {
            book.breach_in_any_turn(Breach::Unpaired, format!("the server refused {}", request.body()));
            continue;
        };
        match pairs(request.history()) {
            Err(fault) => book.breach(Breach::Unpaired, turn, format!("in a request, {fault}")),
            Ok(pairs) if turn == closing => outputs(book, &pairs),
            Ok(_) => {}
        }
    }
}

pub(super) fn final_history(book: &mut Book, history: &History) {
    if let Err(fault) = pairs(history) {
        book.breach_in_any_turn(Breach::Unpaired, format!("in the thread's history, {fault}"));
    }
}

/// The agent fills any gap in a history before it sends it, so pairing alone would not show a lost output.
fn outputs(book: &mut Book, pairs: &[(&ResponseItem, &ResponseItem)]) {
    let direct = book.calls.values().filter(|call| !call.nested);
    let mut told: HashMap<_, _> = direct.map(|call| (call.tag, call)).collect();
    let mut found = Vec::new();
    for (call, output) in pairs {
        let (tag, text) = (Tag::find(text_of(call).as_str()), text_of(output));
        let has_run = tag.is_some_and(|tag| book.executions.contains_key(&tag) && !book.safe.contains(&tag));
        if has_run && text.starts_with(NOT_RUN) {
            found.push((Breach::WrongOutcome, tag, format!("the model read {text:?} for a call that ran")));
        }
        let Some(record) = told.remove(&tag) else {
            // It was given up while it stood behind one that waited, or its output was lost.
            if text.starts_with(NOT_RUN) || tag.is_some_and(|tag| book.cut_turns.contains(&tag.turn)) {
                continue;
            }
            found.push((
                Breach::NoOutcome,
                tag,
                format!("the model read {text:?} for a call that no observer saw"),
            ));
            continue;
        };
        // The event's text comes without the header that the model gets from some tools.
        if !record.output.lines().all(|line| text.contains(line))
            || Tag::find(&text).is_some_and(|own| Some(own) != tag && !is_script(call))
        {
            found.push((Breach::WrongOutcome, tag, format!("the model read {text:?} for {record:?}")));
        }
    }
    found.extend(
        told.into_iter()
            .map(|(tag, call)| (Breach::Unpaired, tag, format!("the model never heard of {call:?}"))),
    );
    // A call is synced before it runs, so no power cut takes it out of the history.
    let in_history: HashSet<_> = pairs.iter().filter_map(|(call, _)| Tag::find(&text_of(call))).collect();
    for tag in book.cut_calls.iter().filter(|(_, call)| !call.nested).filter_map(|(_, call)| call.tag) {
        if book.executions.contains_key(&tag)
            && !in_history.contains(&tag)
            && !book.left_out.contains(&tag.turn)
        {
            found.push((Breach::LogDiffers, Some(tag), format!("{tag} ran, and the log has lost it")));
        }
    }
    report(book, found);
}

fn report(book: &mut Book, found: Vec<(Breach, Option<Tag>, String)>) {
    for (breach, tag, detail) in found {
        match tag {
            Some(tag) => book.breach(breach, tag.turn, detail),
            None => book.breach_in_any_turn(breach, detail),
        }
    }
}

/// Each call with its output, which must come before the user or the host speaks again.
fn pairs(history: &History) -> Result<Vec<(&ResponseItem, &ResponseItem)>, String> {
    let (mut pairs, mut open, mut used) = (Vec::new(), Vec::<&ResponseItem>::new(), HashSet::new());
    for item in history.items() {
        let id = item.call_id().unwrap_or_default();
        if item.call_kind().is_some() {
            if !used.insert(id) {
                return Err(format!("two calls have the id `{id}`"));
            }
            open.push(item);
        } else if item.output_kind().is_some() {
            let fits =
                |call: &&ResponseItem| call.call_id() == Some(id) && call.call_kind() == item.output_kind();
            let place = open
                .iter()
                .position(fits)
                .ok_or_else(|| format!("the output for `{id}` has no open call"))?;
            pairs.push((open.remove(place), item));
        } else if !open.is_empty()
            && matches!(item, ResponseItem::Message(message) if message.role != MessageRole::Assistant)
        {
            break;
        }
    }
    match open.first() {
        Some(call) => Err(format!("the call `{}` has no output", call.call_id().unwrap_or_default())),
        None => Ok(pairs),
    }
}

/// A script's output may quote the calls that it made.
fn is_script(call: &ResponseItem) -> bool {
    call.tool_name().is_some_and(|tool| tool.name() == "exec")
}

fn text_of(item: &ResponseItem) -> String {
    match item {
        ResponseItem::FunctionCall(call) => call.arguments.clone(),
        ResponseItem::CustomToolCall(call) => call.input.clone(),
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            output.output.text()
        }
        _ => String::new(),
    }
}
