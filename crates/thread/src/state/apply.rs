//! The transitions. Each is total: a record that has no place changes nothing.

use std::mem;

use toolyard_protocol::{
    Decision, GrantScope, History, HistoryEntry, OpenQuestion, Resolution, ResponseItem, StopReason,
    TokenUsage, TurnOutcome,
};

use super::data::ThreadState;
use super::step::Step;
use super::turn::{Compaction, FinalAnswer, Turn};
use crate::budget::Spend;
use crate::call::Asked;
use crate::notes::Note;
use crate::pairing::pair_calls;
use crate::record::{FlawKind, Proposal, Record, Replacement, Response, Setting, TurnRules, TurnStart};
use crate::summary::ThreadStatus;

const OVERTAKEN: &str = "the user sent new input in place of an answer";
/// How much of the first input a list shows, in characters.
const PROMPT_PREVIEW: usize = 200;
/// How many of the oldest and of the newest input ids are kept.
const INPUT_IDS: usize = 1000;

impl ThreadState {
    /// The only way in which a thread changes, live or resumed.
    pub fn apply(&mut self, record: Record) {
        if let (Some(spend), Some(turn)) = (self.charge(&record), &mut self.turn) {
            turn.spend += spend;
        }
        match record {
            Record::Child(lineage) => self.lineage = Some(lineage),
            Record::Forked { .. } => self.fork(),
            Record::Setting(setting) => self.settle(setting),
            Record::Window(limits) => self.window.set_limits(limits),
            Record::Counted(counts) => self.window.counts = counts,

            Record::Posted { message, id } => {
                if self.is_new_input(id.as_deref()) {
                    self.inbox.push_back(message);
                }
            }
            Record::Taken { index, message } => {
                self.inbox.remove(index);
                self.enter(ResponseItem::Message(message).into());
                self.with_turn(|turn| _ = turn.answer.take_if(|_| turn.status != ThreadStatus::Completed));
            }
            Record::Entry { entry } => self.enter(entry),
            Record::History { entries, cause } => self.replace_history(entries, cause),
            Record::NewWindowWanted => self.wants_new_window = true,
            Record::NotCompacted { gives_up } => self.with_turn(|turn| {
                turn.tried_compaction(if gives_up { Compaction::GivenUp } else { Compaction::TriedForStep });
            }),

            Record::TurnStarted(start) => self.start_turn(start),
            Record::TurnResumed { at, rules } => self.resume_turn(at, rules),
            Record::TurnEnded { at, outcome, .. } => self.end_turn(at, outcome),

            Record::Requested { overhead } => {
                self.close_step();
                self.window.counts.overhead = overhead;
                self.step = Some(Step::new(self.window.counts, self.window.used()));
            }
            Record::Item(proposal) => self.propose(proposal),
            Record::Withdrawn => self.withdraw(),
            Record::Responded(response) => self.respond(response),

            Record::Asked { question, masked } => self.with_step(|step| step.ask(question, masked)),
            Record::Answered { call_id, resolution } => self.answer(&call_id, resolution),
            Record::AnswerWithdrawn { call_id } => self.withdraw_answer(&call_id),
            Record::Granted { grant, scope: GrantScope::Thread } => self.grants.push(grant),
            Record::Granted { grant, scope: GrantScope::Turn } => {
                self.with_turn(|turn| turn.grants.push(grant))
            }
            Record::Started { call_id, safe_to_repeat } => {
                self.with_step(|step| step.start(&call_id, safe_to_repeat))
            }
            Record::Output { entry, failure } => self.with_step(|step| step.end(entry, failure)),
            Record::Context { text } => match &mut self.step {
                Some(step) => step.context.push(text),
                None => self.push(ResponseItem::developer(text).into()),
            },
            Record::Halted => self.halt(),
            Record::ChildWaits { thread, questions } => self.relay(thread, questions),

            Record::ChildWorks { thread, works: true } => _ = self.working_children.insert(thread),
            Record::ChildWorks { thread, works: false } => _ = self.working_children.remove(&thread),

            Record::Usage(usage) => self.add_usage(usage),
            Record::NestedStarted { .. } | Record::Spent(_) => {}
            Record::State { key, value } => _ = self.saved.insert(key, value),
            Record::OutsideContent => self.has_outside_content = true,
        }
        if self.step.as_ref().is_some_and(Step::is_over) {
            self.close_step();
        }
    }

    /// What applying `record` would add to the turn's spending. A child's is its ancestors' too.
    pub fn charge(&self, record: &Record) -> Option<Spend> {
        let of_usage = |usage: &TokenUsage| Spend {
            tokens: usage.total(),
            cost_usd: usage.cost.unwrap_or_default(),
            unpriced: usage.cost.is_none(),
            ..Spend::default()
        };
        let one_call = Spend { calls: 1, ..Spend::default() };
        match record {
            Record::Item(proposal) => proposal.entry.item.call_kind().map(|_| one_call),
            Record::NestedStarted { .. } => Some(one_call),
            Record::Usage(usage) | Record::Responded(Response { usage: Some(usage), .. }) => {
                Some(of_usage(usage))
            }
            // A request that was refused costs nothing.
            Record::Responded(Response { stop: StopReason::Interrupted, .. }) => {
                let has_items = self.step.as_ref().is_some_and(|step| !step.items.is_empty());
                has_items.then(|| Spend { tokens: self.window.used(), ..Spend::default() })
            }
            Record::Responded(_) => {
                Some(Spend { tokens: self.window.used(), unpriced: true, ..Spend::default() })
            }
            Record::Spent(spend) => Some(*spend),
            _ => None,
        }
    }

    fn with_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        if let Some(turn) = &mut self.turn {
            change(turn);
        }
    }

    fn with_step(&mut self, change: impl FnOnce(&mut Step)) {
        if let Some(step) = &mut self.step {
            change(step);
        }
    }

    fn is_new_input(&mut self, id: Option<&str>) -> bool {
        let is_new = id.is_none_or(|id| !self.input_ids.contains(id));
        id.into_iter().for_each(|id| self.input_ids.insert(id));
        self.input_ids.keep_ends(INPUT_IDS);
        is_new
    }

    fn add_usage(&mut self, usage: TokenUsage) {
        self.usage += usage;
        self.with_turn(|turn| turn.usage += usage);
    }

    /// An approval was given for one place, under one set of rules.
    fn settle(&mut self, setting: Setting) {
        if mem::replace(&mut self.setting, setting) != self.setting {
            self.grants.clear();
            self.with_turn(|turn| turn.grants.clear());
        }
    }

    fn fork(&mut self) {
        self.close_step();
        (self.turn, self.lineage, self.usage) = (None, None, TokenUsage::default());
        (self.inbox, self.children, self.working_children, self.grants) = Default::default();
    }

    fn start_turn(&mut self, start: TurnStart) {
        if !self.is_new_input(start.input_id.as_deref()) {
            return;
        }
        for asked in self.children.values_mut().flatten() {
            asked.resolution.get_or_insert_with(|| Decision::Deny(OVERTAKEN.into()).into());
        }
        self.enter(ResponseItem::Message(start.input.clone()).into());
        if self.turns == 0 {
            self.first_prompt = start.input.text().chars().take(PROMPT_PREVIEW).collect();
            self.created_at = start.at;
        }
        (self.turns, self.updated_at) = (self.turns.saturating_add(1), start.at);
        self.turn = Some(Turn::new(start));
    }

    fn resume_turn(&mut self, at: u64, rules: TurnRules) {
        self.halt();
        // Half a response would end the request with the model's own words.
        if self.has_half_a_reply() {
            self.withdraw();
            self.close_step();
        }
        self.with_step(|step| step.is_halted = false);
        self.with_turn(|turn| turn.resume(rules));
        self.updated_at = at;
    }

    fn end_turn(&mut self, at: u64, outcome: TurnOutcome) {
        let status = match outcome {
            TurnOutcome::Completed => ThreadStatus::Completed,
            TurnOutcome::Cancelled => ThreadStatus::Cancelled,
            TurnOutcome::Waiting => ThreadStatus::Waiting,
            _ => ThreadStatus::Failed,
        };
        self.halt();
        if matches!(status, ThreadStatus::Completed | ThreadStatus::Cancelled) {
            self.close_step();
        }
        self.with_turn(|turn| turn.status = status);
        self.updated_at = at;
    }

    fn halt(&mut self) {
        if let Some(step) = &mut self.step {
            step.halt(&self.saved);
        }
    }

    fn propose(&mut self, proposal: Proposal) {
        let Some(step) = self.step.as_mut().filter(|step| step.response.is_none()) else { return };
        let item = &proposal.entry.item;
        self.window.add(item);
        item.call_id().into_iter().for_each(|id| self.call_ids.note(id));
        step.add(proposal, self.turn.as_ref().map_or(0, |turn| turn.spend.calls));
    }

    fn withdraw(&mut self) {
        if let Some(step) = self.step.as_mut().filter(|step| step.slots.is_empty()) {
            step.items.clear();
            self.window.counts = step.counts_before;
        }
    }

    fn respond(&mut self, response: Response) {
        if response.flaw.as_ref().is_some_and(|flaw| flaw.kind == FlawKind::Empty) {
            self.withdraw();
        }
        let Some(step) = self.step.as_mut().filter(|step| step.response.is_none()) else { return };
        let usage = response.usage;
        if response.stop != StopReason::Interrupted {
            self.window.responded(step.estimated_input, usage, response.context_window);
        }
        step.respond(response);
        usage.into_iter().for_each(|usage| self.add_usage(usage));
    }

    fn answer(&mut self, call_id: &str, resolution: Resolution) {
        if self.check_answer(call_id, &resolution).is_err() {
            return;
        }
        let own = self.step.as_mut().and_then(|step| {
            step.is_halted = false;
            step.open_slot(call_id)?.asked.last_mut()
        });
        let relayed = self.children.values_mut().flatten();
        let mut all = own.into_iter().chain(relayed);
        if let Some(asked) = all.find(|asked| asked.is_open() && asked.question.call_id == call_id) {
            asked.resolution = Some(resolution);
        }
    }

    fn withdraw_answer(&mut self, call_id: &str) {
        let slot =
            self.step.as_mut().and_then(|step| step.open_slot(call_id)).filter(|slot| slot.is_unstarted());
        let mut all = slot
            .and_then(|slot| slot.asked.last_mut())
            .into_iter()
            .chain(self.children.values_mut().flatten());
        if let Some(asked) = all.find(|asked| asked.question.call_id == call_id) {
            asked.resolution = None;
        }
    }

    /// An answer that came while the child ran stays with its question.
    fn relay(&mut self, thread: String, questions: Vec<OpenQuestion>) {
        let before = self.children.remove(&thread).unwrap_or_default();
        let carry = |question| {
            let known = before.iter().find(|asked| asked.question == question);
            known.cloned().unwrap_or_else(|| Asked::open(question))
        };
        if !questions.is_empty() {
            self.children.insert(thread, questions.into_iter().map(carry).collect());
        }
    }

    /// Moves the step into the history, with one output for each call in call order.
    fn close_step(&mut self) {
        let Some(mut step) = self.step.take() else { return };
        let mut outputs = Vec::with_capacity(step.slots.len());
        for slot in &step.slots {
            let mut output = step.output(slot, &self.saved);
            self.with_turn(|turn| turn.count_failure(slot.failure(), &mut output));
            outputs.push(output);
        }
        let response = step.response.take().filter(|response| response.stop != StopReason::Interrupted);
        let mut ask = None;
        if let (Some(Response { stop, flaw, .. }), Some(turn)) = (response, &mut self.turn) {
            ask = turn.review(flaw);
            let is_final = ask.is_none() && (step.slots.is_empty() || stop == StopReason::ContentFilter);
            turn.answer = is_final.then(|| FinalAnswer { text: step.text(), stop });
        }
        step.items.truncate(step.kept_items());
        self.settled.extend(step.items);
        let context = step.context.into_iter().map(ResponseItem::developer);
        let notes = context.chain(ask.map(|ask| Note::WrongAnswer.saying(&ask)));
        outputs.into_iter().chain(notes.map(HistoryEntry::new)).for_each(|entry| self.push(entry));
    }

    /// Adds what the user or the host says, which ends the step under way. Calls and outputs have their slots.
    fn enter(&mut self, entry: HistoryEntry) {
        self.close_step();
        if entry.item.call_kind().is_none() && entry.item.output_kind().is_none() {
            self.push(entry);
        }
    }

    fn push(&mut self, entry: HistoryEntry) {
        self.window.add(&entry.item);
        self.notes.extend(Note::of(&entry.item).map(|kind| (kind, self.settled.len())));
        self.settled.push(entry);
    }

    fn replace_history(&mut self, mut entries: History, cause: Replacement) {
        self.close_step();
        pair_calls(&mut entries);
        self.call_ids.trim();
        self.window.empty();
        self.notes.clear();
        for (index, item) in entries.items().enumerate() {
            self.window.add(item);
            self.notes.extend(Note::of(item).map(|kind| (kind, index)));
            item.call_id().into_iter().for_each(|id| self.call_ids.note(id));
        }
        self.settled = entries.fork();
        match cause {
            Replacement::NewWindow => self.wants_new_window = false,
            Replacement::Compacted => self.with_turn(|turn| {
                turn.has_compacted = true;
                turn.tried_compaction(Compaction::TriedForStep);
            }),
            Replacement::Given | Replacement::Mended => {}
        }
    }
}
