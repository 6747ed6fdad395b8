//! What a thread needs done. Asking again gives the same answer, so a resumed thread takes no second path.

use toolyard_protocol::{Message, OpenQuestion};

use super::data::ThreadState;
use super::step::{Slot, Step};
use super::turn::{Compaction, FinalAnswer, Stop, Turn};
use crate::call::Call;
use crate::summary::ThreadStatus;

/// What has to happen now.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Nothing: no turn is under way.
    Idle,
    /// Replace the history by an empty one.
    NewWindow,
    /// Take this input, the oldest that waits, into the history.
    Take(Message),
    /// Make the history shorter, or record that it stays as it is.
    Compact,
    /// Plan a step, and send its request.
    Request,
    /// See these calls to their outputs. One that waits is among them, since it keeps its place before later ones.
    Run(Vec<Call>),
    /// Get an answer to one of these. With none, a child has its answers and has yet to finish.
    Wait(Vec<OpenQuestion>),
    /// End the turn.
    Finish(Result<FinalAnswer, Stop>),
}

impl ThreadState {
    /// What has to happen now.
    pub fn next(&self) -> Next {
        let Some(turn) = self.turn.as_ref().filter(|turn| turn.status == ThreadStatus::Unfinished) else {
            return Next::Idle;
        };
        if let Some(step) = self.step.as_ref().filter(|step| !step.slots.is_empty()) {
            return self.next_of_step(turn, step);
        }
        if let Some(answer) = turn.answer.as_ref().filter(|_| self.inbox.is_empty()) {
            return if self.children.is_empty() {
                Next::Finish(Ok(answer.clone()))
            } else {
                Next::Wait(self.questions())
            };
        }
        if let Some(stop) = turn.stop() {
            Next::Finish(Err(stop))
        } else if self.wants_new_window {
            Next::NewWindow
        } else if let Some(message) = self.inbox.front() {
            Next::Take(message.clone())
        } else if self.window.tokens_left() == Some(0) && turn.compaction == Compaction::Untried {
            Next::Compact
        } else {
            Next::Request
        }
    }

    fn next_of_step(&self, turn: &Turn, step: &Step) -> Next {
        if let Some(questions) = Some(self.questions()).filter(|open| step.is_halted && !open.is_empty()) {
            return Next::Wait(questions);
        }
        let calls = self.ready_calls(&mut 0);
        let unaffordable = |slot: &Slot| turn.start.rules.budget.refuses_call(slot.number);
        match step.slots.last().and_then(unaffordable) {
            Some(overrun) if calls.is_empty() => Next::Finish(Err(Stop::Budget(overrun))),
            _ => Next::Run(calls),
        }
    }

    /// The calls of the step that may go, from the place `cursor`, which moves past them.
    ///
    /// A driver asks after each item, so that calls start while the response streams.
    pub fn ready_calls(&self, cursor: &mut usize) -> Vec<Call> {
        let (Some(turn), Some(step)) = (&self.turn, &self.step) else { return Vec::new() };
        let is_ready =
            |slot: &&Slot| !slot.is_doubtful && turn.start.rules.budget.refuses_call(slot.number).is_none();
        let slots = step.slots.iter().skip(*cursor).take_while(is_ready).inspect(|_| *cursor += 1);
        slots.filter(|slot| slot.is_open()).filter_map(|slot| step.call(slot)).collect()
    }
}
