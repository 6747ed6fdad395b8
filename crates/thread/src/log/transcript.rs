//! A thread for a person to read.

use std::collections::HashMap;

use serde::Serialize;
use toolyard_protocol::{ContentItem, Message, OpenQuestion, Resolution, ResponseItem, TokenUsage, ToolName};

use super::replay::{Damage, replay_with};
use crate::record::{Record, Replacement};
use crate::state::{Next, ThreadState};
use crate::summary::{ThreadStatus, ThreadSummary};

/// All that was said and done in a thread, also before a compaction. Toolyard's own notes to the model are left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The thread as a whole.
    pub summary: ThreadSummary,
    /// Its turns, oldest first.
    pub turns: Vec<TranscriptTurn>,
    /// The questions that are open.
    pub questions: Vec<OpenQuestion>,
}

/// One turn of a [`Transcript`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TranscriptTurn {
    /// The id that its events carried.
    pub id: String,
    /// When it started, in seconds since 1970. 0 if that is unknown.
    pub started_at: u64,
    /// How it stands, or stood when the next one started.
    pub status: ThreadStatus,
    /// The error that last ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What its own requests used.
    pub usage: TokenUsage,
    /// What happened, in order.
    pub items: Vec<TranscriptItem>,
}

/// Something that happened in a turn.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TranscriptItem {
    /// What the user said, or what was posted to the thread. An image reads `[image]`.
    Input {
        /// The text.
        text: String,
    },
    /// A message of the model.
    Message {
        /// The text.
        text: String,
    },
    /// A call of the model's.
    #[non_exhaustive]
    Call {
        /// Its id.
        call_id: String,
        /// The tool.
        tool: ToolName,
        /// What the model sent.
        input: String,
        /// The answer to its last question, if it has had one.
        #[serde(skip_serializing_if = "Option::is_none")]
        answer: Option<Resolution>,
        /// What its tool gave. `None` if it has given nothing, because it is open or was given up.
        output: Option<String>,
        /// Whether that is a failure.
        failed: bool,
    },
    /// The conversation was replaced by a shorter or an empty one.
    Compacted,
}

impl Transcript {
    /// Reads the whole `log` of the thread `id`.
    pub fn of(id: &str, log: &[u8]) -> Result<Self, Damage> {
        let mut writer = Writer::default();
        let state = replay_with(log, |state, record| writer.add(state, record))?.state;
        writer.items.append(&mut writer.early);
        writer.end_turn(&state);
        Ok(Self { summary: state.summary(id), turns: writer.turns, questions: state.questions() })
    }
}

#[derive(Default)]
struct Writer {
    turns: Vec<TranscriptTurn>,
    /// The items of the turn under way.
    items: Vec<TranscriptItem>,
    /// Input that was taken between turns, and belongs to the next.
    early: Vec<TranscriptItem>,
    /// Where those of the last response start.
    response_start: usize,
    /// The place of each call among them.
    calls: HashMap<String, usize>,
}

impl Writer {
    fn add(&mut self, state: &ThreadState, record: &Record) {
        match record {
            Record::TurnStarted(start) => {
                self.end_turn(state);
                self.turns.push(TranscriptTurn {
                    id: start.id.clone(),
                    started_at: start.at,
                    ..Default::default()
                });
                self.items.extend(self.early.drain(..).chain([input(&start.input)]));
            }
            Record::Forked { .. } => self.end_turn(state),
            Record::TurnEnded { error, .. } => {
                self.turns.last_mut().into_iter().for_each(|turn| turn.error.clone_from(error))
            }
            Record::Taken { message, .. } if state.next() == Next::Idle => self.early.push(input(message)),
            Record::Taken { message, .. } => self.items.push(input(message)),
            Record::History { cause: Replacement::Compacted | Replacement::NewWindow, .. } => {
                self.items.push(TranscriptItem::Compacted);
            }
            Record::Requested { .. } => {
                self.items.append(&mut self.early);
                self.response_start = self.items.len();
            }
            Record::Withdrawn | Record::TurnResumed { .. } if state.has_half_a_reply() => {
                self.items.truncate(self.response_start);
            }
            Record::Item(proposal) => self.add_item(&proposal.entry.item),
            Record::Answered { call_id, resolution } => {
                if let Some(TranscriptItem::Call { answer, .. }) = self.call(call_id) {
                    *answer = Some(resolution.clone());
                }
            }
            Record::AnswerWithdrawn { call_id } if state.is_unstarted(call_id) => {
                if let Some(TranscriptItem::Call { answer, .. }) = self.call(call_id) {
                    *answer = None;
                }
            }
            Record::Output { entry, .. } => {
                if let Some(TranscriptItem::Call { output, failed, .. }) =
                    entry.item.call_id().and_then(|id| self.call(id))
                {
                    (*output, *failed) = (Some(entry.output_text()), entry.failed);
                }
            }
            _ => {}
        }
    }

    fn add_item(&mut self, item: &ResponseItem) {
        if let (Some(tool), Some(input)) = (item.tool_name(), item.call_input()) {
            let (call_id, input) = (item.call_id().unwrap_or_default().to_owned(), input.into_owned());
            self.calls.insert(call_id.clone(), self.items.len());
            self.items.push(TranscriptItem::Call {
                call_id,
                tool,
                input,
                answer: None,
                output: None,
                failed: false,
            });
        } else if let ResponseItem::Message(message) = item {
            let text = Some(message.text()).filter(|text| !text.trim().is_empty());
            self.items.extend(text.map(|text| TranscriptItem::Message { text }));
        }
    }

    fn call(&mut self, call_id: &str) -> Option<&mut TranscriptItem> {
        self.items.get_mut(*self.calls.get(call_id)?)
    }

    fn end_turn(&mut self, state: &ThreadState) {
        let Some(turn) = self.turns.last_mut() else { return };
        turn.items.append(&mut self.items);
        self.calls.clear();
        if state.turn().is_some() {
            (turn.status, turn.usage) = (state.status(), state.turn_usage());
        }
    }
}

fn input(message: &Message) -> TranscriptItem {
    let parts = message.content.iter().map(|part| match part {
        ContentItem::InputImage(_) => "[image]",
        part => part.as_text().unwrap_or_default(),
    });
    TranscriptItem::Input { text: parts.collect() }
}
