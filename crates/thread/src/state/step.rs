//! One response and its calls. It holds a slot for each call, so a call without an output cannot leave it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_protocol::{HistoryEntry, OpenQuestion, PayloadKind, ResponseItem, StopReason, call_note_key};

use crate::call::{Asked, CUT_OFF, Call};
use crate::pairing::{INTERRUPTED, stand_in};
use crate::record::{Proposal, Response};
use crate::window::Counts;

const NOT_RUN: &str =
    "Tool call not run: its turn ended before it could start. Call it again if it is still needed.";
const UNANSWERED: &str =
    "Tool call not run: it waited for an answer, and the user went on without giving one.";
const DENIED: &str = "Tool call not run: it was not approved.";
const FILTERED: &str = "Tool call not run: the provider's filter stopped the response that made it.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) items: Vec<HistoryEntry>,
    pub(super) slots: Vec<Slot>,
    /// The place of each slot, by its call's id.
    places: BTreeMap<String, usize>,
    /// How many slots have no output.
    open: usize,
    /// Hooks' messages, which follow the outputs.
    pub(super) context: Vec<String>,
    pub(super) response: Option<Response>,
    /// Whether nothing has run or been answered since a halt.
    pub(super) is_halted: bool,
    /// The counts that the request was sent with, and their sum.
    pub(super) counts_before: Counts,
    pub(super) estimated_input: u64,
}

/// A call goes `proposed → (waiting →) started → ended`. It waits while its last question is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Slot {
    /// The place of its item.
    item: usize,
    /// Its number among the calls of the turn, from 1.
    pub(super) number: u64,
    phase: Phase,
    refusal: Option<String>,
    /// It is held until it is known whether the response went on.
    pub(super) is_doubtful: bool,
    pub(super) asked: Vec<Asked>,
    is_hooked: bool,
    /// Whether it has started before, and was put back because it is safe to repeat.
    has_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Proposed,
    Started { safe_to_repeat: bool },
    Ended { output: Box<HistoryEntry>, failure: Option<String> },
}

impl Slot {
    pub(super) fn is_open(&self) -> bool {
        !matches!(self.phase, Phase::Ended { .. })
    }

    pub(super) fn is_unstarted(&self) -> bool {
        self.phase == Phase::Proposed
    }

    pub(super) fn question(&self) -> Option<&OpenQuestion> {
        self.asked.last().filter(|asked| asked.is_open() && self.is_open()).map(|asked| &asked.question)
    }

    pub(super) fn may_start(&self) -> bool {
        let is_clear = self.refusal.is_none() && !self.is_doubtful && self.question().is_none();
        self.phase == Phase::Proposed && is_clear && !self.is_denied()
    }

    pub(super) fn failure(&self) -> Option<&str> {
        if let Phase::Ended { failure, .. } = &self.phase { failure.as_deref() } else { None }
    }

    fn is_denied(&self) -> bool {
        self.asked
            .iter()
            .any(|asked| asked.resolution.as_ref().is_some_and(|answer| answer.denial().is_some()))
    }
}

impl Step {
    pub(super) fn new(counts_before: Counts, estimated_input: u64) -> Self {
        Self { counts_before, estimated_input, ..Self::default() }
    }

    /// Whether the response has ended, and every call has its output.
    pub(super) fn is_over(&self) -> bool {
        self.response.is_some() && self.open == 0
    }

    pub(super) fn slot(&self, call_id: &str) -> Option<&Slot> {
        self.slots.get(*self.places.get(call_id)?)
    }

    pub(super) fn open_slot(&mut self, call_id: &str) -> Option<&mut Slot> {
        self.slots.get_mut(*self.places.get(call_id)?).filter(|slot| slot.is_open())
    }

    pub(super) fn call(&self, slot: &Slot) -> Option<Call> {
        let mut call = Call::of(self.items.get(slot.item)?, slot.refusal.clone())?;
        if let Some(asked) = slot.asked.last().filter(|_| slot.is_hooked) {
            (call.input, call.is_hooked) = (asked.question.input.clone(), true);
        }
        call.asked.clone_from(&slot.asked);
        Some(call)
    }

    /// `number` is that of the call, if the item is one.
    pub(super) fn add(&mut self, Proposal { entry, refusal, doubtful }: Proposal, number: u64) {
        self.slots.last_mut().into_iter().for_each(|slot| slot.is_doubtful = false);
        if entry.item.call_kind().is_some() {
            self.places.insert(entry.item.call_id().unwrap_or_default().to_owned(), self.slots.len());
            self.open += 1;
            self.slots.push(Slot {
                item: self.items.len(),
                number,
                phase: Phase::Proposed,
                refusal,
                is_doubtful: doubtful,
                asked: Vec::new(),
                is_hooked: false,
                has_run: false,
            });
        }
        self.items.push(entry);
    }

    pub(super) fn respond(&mut self, response: Response) {
        for slot in &mut self.slots {
            if std::mem::take(&mut slot.is_doubtful) && response.stop != StopReason::Finished {
                slot.refusal = Some(CUT_OFF.into());
            }
            if response.stop == StopReason::ContentFilter {
                slot.refusal.get_or_insert_with(|| FILTERED.into());
            }
        }
        self.response = Some(response);
    }

    pub(super) fn ask(&mut self, question: OpenQuestion, masked: bool) {
        if let Some(slot) = self.open_slot(&question.call_id).filter(|slot| slot.may_start()) {
            slot.is_hooked = !masked;
            slot.asked.push(Asked::open(question));
        }
    }

    pub(super) fn start(&mut self, call_id: &str, safe_to_repeat: bool) {
        if let Some(slot) = self.open_slot(call_id) {
            slot.phase = Phase::Started { safe_to_repeat };
        }
    }

    pub(super) fn end(&mut self, output: HistoryEntry, failure: Option<String>) {
        let call_id = output.item.call_id().filter(|_| output.item.output_kind().is_some());
        if let Some(slot) = call_id.and_then(|id| self.open_slot(id)) {
            slot.phase = Phase::Ended { output: output.into(), failure };
            self.open = self.open.saturating_sub(1);
        }
    }

    /// A call that had started is put back if it is safe to repeat. Any other has an unknown outcome.
    pub(super) fn halt(&mut self, saved: &BTreeMap<String, Value>) {
        if self.response.is_none() && !self.slots.is_empty() {
            self.respond(Response::new(StopReason::Interrupted));
        }
        for index in 0..self.slots.len() {
            match self.slots[index].phase {
                Phase::Started { safe_to_repeat: true } => {
                    (self.slots[index].phase, self.slots[index].has_run) = (Phase::Proposed, true);
                }
                Phase::Started { safe_to_repeat: false } => {
                    let output = self.output(&self.slots[index], saved).into();
                    self.slots[index].phase = Phase::Ended { output, failure: None };
                    self.open = self.open.saturating_sub(1);
                }
                Phase::Proposed | Phase::Ended { .. } => {}
            }
        }
        self.is_halted = true;
    }

    /// The items that may be sent again. APIs refuse reasoning that leads to nothing.
    pub(super) fn kept_items(&self) -> usize {
        let is_substance = |entry: &HistoryEntry| !matches!(entry.item, ResponseItem::Reasoning(_));
        self.items.iter().rposition(is_substance).map_or(0, |last| last + 1)
    }

    /// The text of the last message that has any.
    pub(super) fn text(&self) -> String {
        let texts = self.items.iter().rev().filter_map(|entry| match &entry.item {
            ResponseItem::Message(message) => Some(message.text()),
            _ => None,
        });
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    }

    /// The call's output, or what stands in for it if the step ends now.
    pub(super) fn output(&self, slot: &Slot, saved: &BTreeMap<String, Value>) -> HistoryEntry {
        let item = self.items.get(slot.item).map(|entry| &entry.item);
        let id = item.and_then(ResponseItem::call_id).unwrap_or_default();
        let text = match &slot.phase {
            Phase::Ended { output, .. } => return HistoryEntry::clone(output),
            Phase::Proposed if !slot.has_run => match &slot.refusal {
                Some(refusal) => refusal.clone(),
                None if slot.question().is_some() => UNANSWERED.into(),
                None if slot.is_denied() => DENIED.into(),
                None => NOT_RUN.into(),
            },
            _ => match saved.get(&call_note_key(id)).and_then(Value::as_str) {
                Some(note) => format!("{INTERRUPTED}\n{note}"),
                None => INTERRUPTED.into(),
            },
        };
        stand_in(item.and_then(ResponseItem::call_kind).unwrap_or(PayloadKind::Function), id, text)
    }
}
