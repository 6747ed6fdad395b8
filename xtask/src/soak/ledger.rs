//! One conversation's record, kept by witnesses that do not see each other: handlers, an observer and the events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use toolyard::events::{CallSource, HookOutcome};
use toolyard::{CallOutcome, Event, EventKind, Observer, ToolInvocation, TurnOutcome};
use toolyard_base::lock;

use super::script::{Orders, TURNS, Tag};
use super::tally::{Breach, Fault, Tally};

/// Clones share it. Tools find it in their thread's data.
#[derive(Clone)]
pub(super) struct Ledger(Arc<Mutex<Book>>);

#[derive(Default)]
pub(super) struct Book {
    pub(super) first_turn: u64,
    /// What the host is waiting for, and in which turn.
    pub(super) awaiting: (u64, &'static str),
    pub(super) tally: Tally,
    /// By call id.
    pub(super) calls: BTreeMap<String, Call>,
    /// By turn id.
    pub(super) turn_ends: HashMap<String, Vec<TurnOutcome>>,
    pub(super) executions: HashMap<Tag, u32>,
    /// The calls that have run and are safe to repeat.
    pub(super) safe: HashSet<Tag>,
    /// Whether the host allowed a call, noted before the thread hears of it.
    pub(super) verdicts: HashMap<Tag, bool>,
    /// The turns of which a power cut or a fork may have lost a part, and those of them that a fork left out.
    pub(super) cut_turns: HashSet<u64>,
    pub(super) left_out: HashSet<u64>,
    /// Their calls up to that point, whose ids may be used again.
    pub(super) cut_calls: Vec<(String, Call)>,
    /// Handlers that have begun and not been dropped, with the ids of their turns.
    live: HashMap<Tag, (String, Claim)>,
}

/// What a handler needs. It shares no code with the claims that it checks.
#[derive(Clone, Copy, Debug)]
struct Claim {
    /// `None` is everything.
    key: Option<u8>,
    writes: bool,
}

impl Claim {
    fn of(tool: &str, orders: &Orders) -> Self {
        match tool {
            "keyed" | "safe" => Self { key: Some(orders.key), writes: orders.writes },
            _ => Self { key: None, writes: tool == "serial" },
        }
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.writes || other.writes) && self.key.zip(other.key).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) tag: Option<Tag>,
    pub(super) nested: bool,
    pub(super) observed: Sightings,
    pub(super) announced: Sightings,
    /// The output, as its event gave it.
    pub(super) output: String,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Sightings {
    pub(super) starts: usize,
    pub(super) ends: Vec<CallOutcome>,
}

impl Book {
    pub(super) fn breach(&mut self, breach: Breach, turn: u64, detail: String) {
        self.tally.breach(breach, turn..turn + 1, detail);
    }

    /// For what no single turn is known to have caused.
    pub(super) fn breach_in_any_turn(&mut self, breach: Breach, detail: String) {
        self.tally.breach(breach, self.first_turn..self.first_turn + TURNS, detail);
    }

    pub(super) fn cut_short(&mut self, turn: u64) {
        self.cut_turns.insert(turn);
        self.cut_calls
            .extend(self.calls.extract_if(.., |_, call| call.tag.is_some_and(|tag| tag.turn == turn)));
    }

    fn call(&mut self, id: &str) -> &mut Call {
        self.calls.entry(id.into()).or_default()
    }
}

impl Ledger {
    pub(super) fn new(first_turn: u64) -> Self {
        Self(Arc::new(Mutex::new(Book {
            first_turn,
            awaiting: (first_turn, "its set-up"),
            ..Book::default()
        })))
    }

    #[expect(clippy::expect_used, reason = "every thread of a soak has one, and a panic here fails the run")]
    pub(super) fn of(call: &ToolInvocation) -> Arc<Self> {
        call.thread().data().get().expect("the thread has no ledger")
    }

    pub(super) fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.0)
    }

    pub(super) fn fault(&self, fault: Fault) {
        self.book().tally.fault(fault);
    }

    pub(super) fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.book().tally)
    }

    /// Many `others` that are unfinished too suggest a blocked worker, and then the cause may be in any turn.
    pub(super) fn hung(&self, patience: Duration, others: usize) {
        let mut book = self.book();
        let open = book.calls.iter().filter(|(_, call)| call.observed.ends.is_empty());
        let open: Vec<_> = open.map(|(id, _)| id.clone()).collect();
        let (turn, what) = book.awaiting;
        book.breach(
            Breach::Hang,
            turn,
            format!("still waiting for {what} after {patience:?}; open calls: {open:?}; other conversations unfinished: {others}"),
        );
    }

    pub(super) fn executed(&self, tag: Tag) {
        *self.book().executions.entry(tag).or_default() += 1;
    }

    /// Counts an execution, which lasts until the result is dropped.
    pub(super) fn executing(&self, tag: Tag, orders: &Orders, call: &ToolInvocation) -> Execution {
        self.executed(tag);
        let (mut book, claim) = (self.book(), Claim::of(call.tool().name(), orders));
        if call.tool().name() == "safe" && !book.safe.insert(tag) {
            book.tally.fault(Fault::SafeRepeat);
        }
        let verdict = book.verdicts.get(&tag).copied();
        if orders.asks && verdict != Some(true) {
            let when = if verdict.is_some() { "after its denial" } else { "before its approval" };
            book.breach(Breach::Unapproved, tag.turn, format!("{tag} ran {when}"));
        }
        for (other, (_, theirs)) in book.live.clone() {
            if claim.conflicts_with(theirs) {
                book.breach(
                    Breach::Overlap,
                    tag.turn,
                    format!("{tag}, {claim:?}, ran beside {other}, {theirs:?}"),
                );
            } else if claim.writes && theirs.writes {
                book.tally.fault(Fault::KeysOverlap);
            }
        }
        book.live.insert(tag, (call.turn().id().into(), claim));
        Execution(self.clone(), tag)
    }

    /// `cut` is what a broken stream counts as on this conversation's wire.
    pub(super) fn hear(&self, event: &Event, cut: Fault) {
        let (mut book, id) = (self.book(), event.call_id.as_deref().unwrap_or_default());
        match &event.kind {
            EventKind::CallStarted(_) => book.call(id).announced.starts += 1,
            EventKind::CallFinished(end) => {
                let call = book.call(id);
                call.announced.ends.push(end.outcome);
                call.output.clone_from(&end.output);
                match (&end.source, end.outcome) {
                    (CallSource::Direct, CallOutcome::Aborted) => book.tally.fault(Fault::Abort),
                    (CallSource::Nested { .. }, CallOutcome::Aborted) => book.tally.fault(Fault::NestedAbort),
                    (CallSource::Nested { .. }, CallOutcome::Failed) => {
                        book.tally.fault(Fault::NestedFailure)
                    }
                    _ => {}
                }
                if end.tool.name() == "timed" && end.output.contains("Tool call timed out") {
                    book.tally.fault(Fault::ToolTimeout);
                }
            }
            EventKind::HookRan(run) if run.outcome == HookOutcome::Failed => {
                book.tally.fault(if run.hook == "stall" {
                    Fault::CommandTimeout
                } else {
                    Fault::CommandBroke
                });
            }
            EventKind::Diagnostic(warning)
                if warning.message.contains("Unreliable") && warning.message.contains("timed out") =>
            {
                book.tally.fault(Fault::HookTimeout);
            }
            EventKind::Retrying(retry) => {
                book.tally.fault(if retry.reason.contains("stream_idle_timeout_ms") {
                    Fault::SilentStream
                } else {
                    cut
                });
            }
            EventKind::TurnFinished(end) => {
                book.turn_ends.entry(event.turn_id.to_string()).or_default().push(end.outcome);
                let alive: Vec<_> = book.live.extract_if(|_, (turn, _)| **turn == *event.turn_id).collect();
                for (tag, _) in alive {
                    book.breach(
                        Breach::LeakedTask,
                        tag.turn,
                        format!("the handler of {tag} outlives its turn"),
                    );
                }
            }
            _ => {}
        }
    }
}

pub(super) struct Execution(Ledger, Tag);

impl Drop for Execution {
    fn drop(&mut self) {
        self.0.book().live.remove(&self.1);
    }
}

pub(super) struct Witness;

impl Observer for Witness {
    fn call_started(&self, call: &ToolInvocation) {
        let ledger = Ledger::of(call);
        let mut book = ledger.book();
        let record = book.call(call.call_id());
        record.tag = Tag::find(call.payload().text());
        record.nested = *call.source() != CallSource::Direct;
        record.observed.starts += 1;
    }

    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        Ledger::of(call).book().call(call.call_id()).observed.ends.push(outcome);
    }
}
