//! What the parts of a run share, and what can happen at any moment of it.

use fastrand::Rng;
use serde_json::json;
use toolyard_protocol::{Decision, Grant, GrantScope, OpenQuestion, Resolution};
use toolyard_thread::{Record, Spend, ThreadState};

use super::journal::Journal;
use super::trace::{Event, Plan};
use crate::support::{posted, question};

pub(super) struct World {
    pub(super) rng: Rng,
    pub(super) log: Journal,
    /// Each with the length of the log at its time.
    pub(super) events: Vec<(usize, Event)>,
    pub(super) calls: Vec<Plan>,
    /// Nothing goes wrong any more, so the thread has to come to its end.
    pub(super) is_calm: bool,
    inputs: usize,
}

/// What stops a turn from outside.
pub(super) enum Upset {
    Crash,
    Cancel,
    Failure,
    Stall(String),
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let (events, calls) = Default::default();
        Self { rng: Rng::with_seed(seed), log: Journal::new(), events, calls, is_calm: false, inputs: 0 }
    }

    pub(super) fn state(&self) -> &ThreadState {
        &self.log.state
    }

    pub(super) fn commit(&mut self, record: Record) {
        self.log.commit(record);
        if self.one_in(40) {
            self.log.checkpoint();
        }
    }

    /// Commits a record, with the events that stand or fall with it.
    pub(super) fn commit_as(&mut self, record: Record, events: impl IntoIterator<Item = Event>) {
        self.log.commit(record);
        events.into_iter().for_each(|event| self.witness(event));
    }

    pub(super) fn witness(&mut self, event: Event) {
        self.events.push((self.log.last_line_end(), event));
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        !self.is_calm && self.rng.u32(..count) == 0
    }

    /// The newest call with this id.
    pub(super) fn call_of(&self, id: &str) -> Option<usize> {
        self.calls.iter().rposition(|call| call.id == id)
    }

    /// Gives whatever runs beside the driver its chance.
    pub(super) fn meanwhile(&mut self) -> Result<(), Upset> {
        if self.is_calm {
            return Ok(());
        }
        match self.rng.u8(..100) {
            0..3 => return Err(Upset::Crash),
            3 => return Err(Upset::Cancel),
            4..8 => self.post(),
            8..14 => self.answer_any(),
            14 => self.relay_question(),
            15 => self.let_children_go_on(),
            16 => {
                let value = json!({"n": self.rng.i64(..), "text": "é\n\"☃\""});
                self.commit(Record::State { key: "notes".into(), value });
            }
            17 => {
                let scope = if self.rng.bool() { GrantScope::Turn } else { GrantScope::Thread };
                self.commit(Record::Granted { grant: Grant::new("tool", json!("pay")), scope });
            }
            18 => {
                let mut spend = Spend::default();
                (spend.tokens, spend.calls, spend.millis) = (50, 1, 400);
                self.commit(Record::Spent(spend));
            }
            19 => self.commit(Record::OutsideContent),
            _ => {}
        }
        Ok(())
    }

    /// A text that no other input has, its id, and what the host may expect of it.
    pub(super) fn input(&mut self) -> (String, Option<String>, Event) {
        self.inputs += 1;
        let text = format!("input {} ✓", self.inputs);
        let of_this_log = self.events.iter().rev().take_while(|(_, event)| !matches!(event, Event::Forked));
        let used = of_this_log.filter_map(|(_, event)| match event {
            Event::Accepted { id, .. } => id.clone(),
            _ => None,
        });
        match self.rng.choice(used.collect::<Vec<_>>()).filter(|_| self.one_in(5)) {
            Some(id) => (text.clone(), Some(id), Event::Repeated(text)),
            None => {
                let id = self.rng.bool().then(|| format!("id-{}", self.inputs));
                (text.clone(), id.clone(), Event::Accepted { text, id })
            }
        }
    }

    /// Steered input is posted input without an id.
    pub(super) fn post(&mut self) {
        let (text, id, event) = self.input();
        self.commit_as(posted(&text, id.as_deref()), [event]);
    }

    /// Any answer, to an open question or to a recent call. It is recorded unchecked, as a race would leave it.
    pub(super) fn answer_any(&mut self) {
        let open = self.state().questions().into_iter().map(|question| question.call_id);
        let recent = self.calls.iter().rev().take(2).map(|call| call.id.clone());
        let Some(call_id) = self.rng.choice(open.chain(recent).collect::<Vec<_>>()) else { return };
        let resolution = match self.rng.u8(..4) {
            0 => Resolution::Result(json!({"total": 3}).into()),
            1 => Decision::Deny("no".into()).into(),
            _ => Decision::Allow.into(),
        };
        self.answer(call_id, resolution);
    }

    pub(super) fn answer(&mut self, call_id: String, resolution: Resolution) {
        let event = self.call_of(&call_id).map(|call| Event::Answered(call, resolution.clone()));
        self.commit_as(Record::Answered { call_id, resolution }, event);
        self.log.sync();
    }

    fn relay_question(&mut self) {
        let thread = format!("child-{}", self.rng.u8(..2));
        let ask = |number| -> OpenQuestion { question(&format!("{thread}/c{number}")) };
        let questions = (0..self.rng.u8(1..=2)).map(ask).collect();
        self.commit(Record::ChildWaits { thread, questions });
    }

    /// Each child that has an answer takes it, and asks what is left.
    pub(super) fn let_children_go_on(&mut self) {
        let children = self.state().waiting_children();
        let answered = children.filter(|(_, asked)| asked.iter().any(|asked| asked.resolution.is_some()));
        let records = answered.map(|(thread, asked)| {
            let open = asked.iter().filter(|asked| asked.resolution.is_none());
            Record::ChildWaits {
                thread: thread.into(),
                questions: open.map(|a| a.question.clone()).collect(),
            }
        });
        records.collect::<Vec<_>>().into_iter().for_each(|record| self.commit(record));
    }
}
