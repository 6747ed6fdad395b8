//! Format 1, which recorded the history and left the rest to a call stack.

use serde::Deserialize;
use serde_json::Value;
use toolyard_protocol::{
    ContentItem, History, HistoryEntry, Message, MessageRole, ResponseItem, StopReason, TurnOutcome,
};

use crate::notes::{IMAGE_NOTE, Note};
use crate::record::{Lineage, Proposal, Record, Replacement, Response, TurnStart};
use crate::state::ThreadState;
use crate::window::Counts;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Old {
    Entry(HistoryEntry),
    Output(HistoryEntry),
    StepEnd,
    History { entries: History },
    Tokens(Counts),
    State { key: String, value: Value },
    MemoryPolluted,
    Child(Lineage),
    Posted { message: Message },
}

/// The records of format 2 that say the same, after those that led to `state`.
pub(super) fn upgrade(state: &ThreadState, old: Old) -> Vec<Record> {
    let ended = |outcome| Record::TurnEnded { at: 0, outcome, error: None };
    let responded = |stop| Record::Responded(Response::new(stop));
    match old {
        Old::Entry(entry) if entry.item.is_from_model() => {
            let overhead = state.window().counts.overhead;
            let opening = (!state.is_responding()).then_some(Record::Requested { overhead });
            // Nothing says whether a call had started, so it must count as if it had.
            let call_id = entry.item.call_kind().map(|_| entry.item.call_id().unwrap_or_default().to_owned());
            let started = call_id.map(|call_id| Record::Started { call_id, safe_to_repeat: false });
            opening.into_iter().chain([Record::Item(Proposal::of(entry))]).chain(started).collect()
        }
        Old::Entry(entry) => match (Note::of(&entry.item), &entry.item) {
            (Some(Note::Aborted), _) => vec![Record::Entry { entry }, ended(TurnOutcome::Cancelled)],
            (None, ResponseItem::Message(message)) => {
                match state.inbox().iter().position(|posted| became(posted, message)) {
                    Some(index) => vec![Record::Taken { index, message: message.clone() }],
                    None if message.role == MessageRole::User => {
                        let id = format!("turn-{}", state.summary("").turns + 1);
                        vec![Record::TurnStarted(TurnStart::new(id, message.clone()))]
                    }
                    None => vec![Record::Entry { entry }],
                }
            }
            _ => vec![Record::Entry { entry }],
        },
        // It marks the end of a whole response. One without calls was the turn's answer.
        Old::Tokens(counts) => {
            let is_answer = !state.has_calls_in_step();
            let records = [Record::Counted(counts), responded(StopReason::Finished)];
            records.into_iter().chain(is_answer.then(|| ended(TurnOutcome::Completed))).collect()
        }
        Old::StepEnd => vec![responded(StopReason::Interrupted), Record::Halted],
        Old::Output(entry) => vec![Record::Output { entry, failure: None }],
        Old::History { entries } => {
            let cause = if state.turn().is_some() { Replacement::Compacted } else { Replacement::Given };
            vec![Record::History { entries, cause }]
        }
        Old::State { key, value } => vec![Record::State { key, value }],
        Old::MemoryPolluted => vec![Record::OutsideContent],
        Old::Child(lineage) => vec![Record::Child(lineage)],
        Old::Posted { message } => vec![Record::Posted { message, id: None }],
    }
}

/// Whether a posted message is this one of the history, where each image is fitted or has become a note.
fn became(posted: &Message, taken: &Message) -> bool {
    let matches = |parts: (&ContentItem, &ContentItem)| match parts {
        (ContentItem::InputImage(_), ContentItem::InputImage(_)) => true,
        (ContentItem::InputImage(_), ContentItem::InputText(note)) => note.text.starts_with(IMAGE_NOTE),
        (posted, taken) => posted == taken,
    };
    posted.role == taken.role
        && posted.content.len() == taken.content.len()
        && posted.content.iter().zip(&taken.content).all(matches)
}
