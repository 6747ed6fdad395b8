//! What follows from a thread's state. Each is computed here, once.

use std::collections::VecDeque;

use serde_json::Value;
use toolyard_protocol::{
    Asks, Grant, GrantScope, History, Message, OpenQuestion, Resolution, ResponseItem, TokenUsage,
};

use super::data::ThreadState;
use super::step::{Slot, Step};
use super::turn::FinalAnswer;
use crate::budget::{Overrun, Spend};
use crate::call::Asked;
use crate::ids::CallIds;
use crate::notes::Note;
use crate::record::{Lineage, Record, Setting, TurnStart};
use crate::summary::{ThreadStatus, ThreadSummary};
use crate::window::Window;

/// Why an answer is not taken. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnswerError {
    /// No call of this id waits.
    #[error("no call `{call_id}` waits for an answer: it is unknown, or has had one; {}", listing(open))]
    #[non_exhaustive]
    Unknown {
        /// The id that was given.
        call_id: String,
        /// Those of the calls that do wait.
        open: Vec<String>,
    },
    /// The call of this id has had its answer, and has yet to go on.
    #[error("the call `{0}` has already been answered")]
    Answered(String),
    /// One list has two answers for the call of this id.
    #[error("the call `{0}` is given two answers")]
    Twice(String),
    /// The thread works for the one of this id, through which its questions are answered.
    #[error("this is a child agent: answer through its parent `{0}`, where the call is named `THREAD/CALL`")]
    OfChild(String),
    /// The question takes another kind of answer.
    #[error("the call `{call_id}` waits for {wanted}; give that, or deny it")]
    #[non_exhaustive]
    WrongKind {
        /// The id that was given.
        call_id: String,
        /// What it takes, in words.
        wanted: &'static str,
    },
}

fn listing(open: &[String]) -> String {
    if open.is_empty() { "none waits".into() } else { format!("these wait: `{}`", open.join("`, `")) }
}

/// The conversation.
impl ThreadState {
    /// The conversation, with exactly one output for each call: one that is open has what it would get if new input came.
    pub fn history(&self) -> History {
        let mut history = self.settled.clone();
        if let Some(step) = &self.step {
            history.extend(step.items.iter().take(step.kept_items()).cloned());
            history.extend(step.slots.iter().map(|slot| step.output(slot, &self.saved)));
            history.extend(step.context.iter().map(ResponseItem::developer));
        }
        history
    }

    /// The conversation before the step under way.
    pub fn settled_history(&self) -> &History {
        &self.settled
    }

    /// The newest note of this kind in the history.
    pub fn newest_note(&self, kind: Note) -> Option<&ResponseItem> {
        self.settled.get(*self.notes.get(&kind)?).map(|entry| &entry.item)
    }

    /// How full the context is.
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// Whether a tool has asked for a new context window.
    pub fn wants_new_window(&self) -> bool {
        self.wants_new_window
    }

    /// The input that waits for a step, oldest first.
    pub fn inbox(&self) -> &VecDeque<Message> {
        &self.inbox
    }

    /// Whether input with this id has been accepted. The first and the last 1,000 ids are remembered.
    pub fn has_input(&self, id: &str) -> bool {
        self.input_ids.contains(id)
    }

    /// The call ids that have been used.
    pub fn call_ids(&self) -> &CallIds {
        &self.call_ids
    }
}

/// The latest turn.
impl ThreadState {
    /// How it started.
    pub fn turn(&self) -> Option<&TurnStart> {
        self.turn.as_ref().map(|turn| &turn.start)
    }

    /// How it stands.
    pub fn status(&self) -> ThreadStatus {
        match &self.turn {
            None if self.turns == 0 => ThreadStatus::New,
            None => ThreadStatus::Completed,
            Some(_) if self.has_questions() => ThreadStatus::Waiting,
            Some(turn) if turn.status == ThreadStatus::Waiting => ThreadStatus::Unfinished,
            Some(turn) => turn.status,
        }
    }

    /// Whether it has anything left to do.
    pub fn can_go_on(&self) -> bool {
        self.turn
            .as_ref()
            .is_some_and(|turn| turn.status != ThreadStatus::Completed || !self.children.is_empty())
    }

    /// Its answer, if it has one.
    pub fn final_answer(&self) -> Option<&FinalAnswer> {
        self.turn.as_ref()?.answer.as_ref()
    }

    /// How many whole responses it has had.
    pub fn steps(&self) -> u32 {
        self.turn.as_ref().map_or(0, |turn| turn.steps)
    }

    /// What its own requests have used.
    pub fn turn_usage(&self) -> TokenUsage {
        self.turn.as_ref().map(|turn| turn.usage).unwrap_or_default()
    }

    /// What it has spent, with its children.
    pub fn spend(&self) -> Spend {
        self.turn.as_ref().map(|turn| turn.spend).unwrap_or_default()
    }

    /// The limit of its budget that leaves no room for another request, its own or a child's.
    pub fn overrun(&self) -> Option<Overrun> {
        self.turn.as_ref().and_then(|turn| turn.start.rules.budget.overrun(&turn.spend))
    }

    /// The limit of its budget that leaves no room for a call: for the last one if that `is_counted`, or else for the next.
    pub fn refuses_call(&self, is_counted: bool) -> Option<Overrun> {
        let turn = self.turn.as_ref()?;
        turn.start.rules.budget.refuses_call(turn.spend.calls.saturating_add(u64::from(!is_counted)))
    }

    /// Whether its budget limits time, so that a driver has to record it.
    pub fn limits_time(&self) -> bool {
        self.turn().is_some_and(|turn| turn.rules.budget.limits_time())
    }

    /// Whether it has compacted the history.
    pub fn has_compacted(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.has_compacted)
    }

    /// Whether its last reply missed the schema, so that only the answer is wanted now.
    pub fn wants_only_answer(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.misfit.is_some())
    }

    /// Whether a reply that is empty, or has lost its call, would be asked for again.
    pub fn tolerates_slip(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.tolerates_slip())
    }
}

/// Calls and their questions.
impl ThreadState {
    /// Whether a response is on its way.
    pub fn is_responding(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.response.is_none() && !step.is_halted)
    }

    /// Whether a response has not ended and has no call, so that a retry would take its items back.
    pub(crate) fn has_half_a_reply(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.response.is_none() && step.slots.is_empty())
    }

    /// Whether a call has no output yet.
    pub fn has_open_calls(&self) -> bool {
        self.slots().any(Slot::is_open)
    }

    /// Whether the step under way has any call.
    pub(crate) fn has_calls_in_step(&self) -> bool {
        self.slots().next().is_some()
    }

    /// Whether a step is under way, which a new owner of the log has to [halt](crate::Record::Halted).
    pub fn is_mid_step(&self) -> bool {
        self.step.as_ref().is_some_and(|step| !step.is_halted)
    }

    /// Whether this call has no output yet.
    pub fn awaits_output(&self, call_id: &str) -> bool {
        self.slot(call_id).is_some_and(Slot::is_open)
    }

    /// Whether this call is still to start, be it that it waits.
    pub fn is_unstarted(&self, call_id: &str) -> bool {
        self.slot(call_id).is_some_and(Slot::is_unstarted)
    }

    /// Whether this call may start: it has not, nothing refuses it, and it has every answer that it asked for.
    pub fn may_start(&self, call_id: &str) -> bool {
        self.slot(call_id).is_some_and(Slot::may_start)
    }

    /// The open questions: its own in call order, and then its children's.
    pub fn questions(&self) -> Vec<OpenQuestion> {
        self.open_questions().cloned().collect()
    }

    /// Whether there is an open question.
    pub fn has_questions(&self) -> bool {
        self.open_questions().next().is_some()
    }

    /// Whether the step must be planned as one that waits for answers, whatever the host has set: a child waits, or a
    /// call has asked for what no approver could give.
    pub fn needs_waiting(&self) -> bool {
        let mut asked = self.slots().filter(|slot| slot.is_open()).flat_map(|slot| &slot.asked);
        !self.children.is_empty() || asked.any(|asked| !matches!(asked.question.asks, Asks::Approval { .. }))
    }

    /// The answer to this call's last question, once there is one.
    pub fn resolution(&self, call_id: &str) -> Option<&Resolution> {
        self.slot(call_id)?.asked.last()?.resolution.as_ref()
    }

    /// The children that wait or have yet to take their answers, each with its questions.
    pub fn waiting_children(&self) -> impl Iterator<Item = (&str, &[Asked])> {
        self.children.iter().map(|(id, asked)| (&**id, &**asked))
    }

    /// The children that are at work, or were when the thread last stopped.
    pub fn working_children(&self) -> impl Iterator<Item = &str> {
        self.working_children.iter().map(String::as_str)
    }

    /// Whether this answer would be taken.
    pub fn check_answer(&self, call_id: &str, resolution: &Resolution) -> Result<(), AnswerError> {
        let own = self.slot(call_id).filter(|slot| slot.is_open()).and_then(|slot| slot.asked.last());
        let relayed = || self.children.values().flatten().find(|asked| asked.question.call_id == call_id);
        let (asked, call_id) = (own.or_else(relayed), call_id.to_owned());
        match asked {
            None => {
                let open = self.open_questions().map(|question| question.call_id.clone()).collect();
                Err(AnswerError::Unknown { call_id, open })
            }
            Some(asked) if !asked.is_open() => Err(AnswerError::Answered(call_id)),
            Some(asked) if asked.question.asks.takes(resolution) => Ok(()),
            Some(asked) => {
                let wanted = match asked.question.asks {
                    Asks::Approval { .. } => "a decision",
                    Asks::Answers { .. } => "the answers to its questions",
                    _ => "its result",
                };
                Err(AnswerError::WrongKind { call_id, wanted })
            }
        }
    }

    /// The standing approvals of this scope.
    pub fn grants(&self, scope: GrantScope) -> &[Grant] {
        match scope {
            GrantScope::Thread => &self.grants,
            GrantScope::Turn => self.turn.as_ref().map_or(&[], |turn| &turn.grants),
        }
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.step.iter().flat_map(|step: &Step| &step.slots)
    }

    fn slot(&self, call_id: &str) -> Option<&Slot> {
        self.step.as_ref()?.slot(call_id)
    }

    fn open_questions(&self) -> impl Iterator<Item = &OpenQuestion> {
        let relayed = self.children.values().flatten().filter(|asked| asked.is_open());
        self.slots().filter_map(Slot::question).chain(relayed.map(|asked| &asked.question))
    }
}

/// The thread as a whole.
impl ThreadState {
    /// Whether `record` is input, an answer or an output that comes twice or has no place, and so changes nothing.
    pub(crate) fn ignores(&self, record: &Record) -> bool {
        match record {
            Record::Posted { id, .. } | Record::TurnStarted(TurnStart { input_id: id, .. }) => {
                id.as_ref().is_some_and(|id| self.has_input(id))
            }
            Record::Answered { call_id, resolution } => self.check_answer(call_id, resolution).is_err(),
            Record::Output { entry, .. } => !entry.item.call_id().is_some_and(|id| self.awaits_output(id)),
            _ => false,
        }
    }

    /// The value that an extension has saved under `key`.
    pub fn saved(&self, key: &str) -> Option<&Value> {
        self.saved.get(key)
    }

    /// Whether text from outside has entered it.
    pub fn has_outside_content(&self) -> bool {
        self.has_outside_content
    }

    /// Where it stands, if it is a child.
    pub fn lineage(&self) -> Option<&Lineage> {
        self.lineage.as_ref()
    }

    /// Its folder and its restrictions.
    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// What a list shows of it. A state does not know its `id`.
    pub fn summary(&self, id: &str) -> ThreadSummary {
        ThreadSummary {
            id: id.to_owned(),
            folder: self.setting.folder.clone(),
            first_prompt: self.first_prompt.clone(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            status: self.status(),
            turns: self.turns,
            usage: self.usage,
            parent: self.lineage.as_ref().map(|lineage| lineage.parent.clone()),
            restrictions: self.setting.restrictions.clone(),
        }
    }
}
