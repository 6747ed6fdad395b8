//! From a log's bytes to the thread that wrote them. No I/O.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use serde::de::IgnoredAny;
use serde_json::Value;
use toolyard_core::{pair_calls, pair_calls_with_notes};
use toolyard_extension_api::{
    ContentItem, Diagnostic, History, HistoryEntry, Message, ResponseItem, call_note_key,
};

use super::record::{FORMAT, Header, VERSION, header_line};
use super::{Lineage, LogError, Record, Tokens};
use crate::response::is_from_model;

/// What a thread starts from.
#[derive(Default)]
pub(crate) struct Past {
    pub(crate) history: History,
    /// The last count, and how many entries it covers.
    pub(crate) tokens: Option<(Tokens, usize)>,
    pub(crate) state: HashMap<String, Value>,
    pub(crate) memory_polluted: bool,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) lineage: Option<Lineage>,
    /// Posted, and not yet taken by a step.
    pub(crate) posted: Vec<Message>,
}

/// What a log needs before it can take new records.
#[derive(Default)]
pub(crate) struct Repair {
    /// Where its torn end starts.
    pub(super) cut: Option<u64>,
    /// A missing header or line end.
    pub(super) text: String,
    /// They close the step that was under way.
    pub(super) records: Vec<Record<'static>>,
}

/// The history that resuming this log would give, and the warnings. For fuzzers.
#[doc(hidden)]
pub fn parse_thread_log(bytes: &[u8]) -> Result<(History, Vec<Diagnostic>), LogError> {
    replay("log", bytes).map(|(past, _)| (past.history, past.warnings))
}

pub(crate) fn replay(location: &str, bytes: &[u8]) -> Result<(Past, Repair), LogError> {
    let (mut replay, mut repair, mut has_header) = (Replay::default(), Repair::default(), false);
    let body = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let (mut end, content_end) = (bytes.len() - body.len(), bytes.trim_ascii_end().len());
    for (line, whole) in (1..).zip(body.split_inclusive(|&byte| byte == b'\n')) {
        let (start, text) = (end, whole.trim_ascii());
        end += whole.len();
        if text.is_empty() {
            continue;
        }
        let damaged = |reason: String| LogError::Damaged { location: location.into(), line, reason };
        let warning =
            |what| Diagnostic::warning(format!("line {line} of the thread log `{location}` {what}"));
        if end >= content_end && is_torn(whole, has_header) {
            replay.past.warnings.push(warning("was only partly written, and is dropped"));
            repair.cut = Some(start as u64);
        } else if has_header {
            let record = serde_json::from_slice(text).map_err(|error| damaged(reason_of(&error)))?;
            if !replay.apply(record) {
                replay.past.warnings.push(warning("is an output that no call waits for, and is ignored"));
            }
        } else {
            let header = serde_json::from_slice(text).ok().filter(|header: &Header| header.format == FORMAT);
            match header.map(|header| header.version) {
                Some(VERSION) => has_header = true,
                Some(version) if version > VERSION => {
                    return Err(LogError::NewerVersion { location: location.into(), version });
                }
                _ => return Err(damaged(format!("expected {} in UTF-8", header_line().trim_end()))),
            }
        }
    }
    if repair.cut.is_none() && body.last().is_some_and(|&byte| byte != b'\n') {
        repair.text.push('\n');
    }
    if !has_header {
        repair.text.push_str(&header_line());
    }
    if !replay.calls.is_empty() || !replay.reasoning.is_empty() {
        let unknown = replay.end_step().into_iter().map(|output| Record::Output(Cow::Owned(output)));
        repair.records.extend(unknown.chain([Record::StepEnd]));
    }
    // Only a log that was edited needs this.
    if pair_calls(&mut replay.past.history) {
        replay.past.tokens = None;
        repair.records.push(Record::History { entries: replay.past.history.clone() });
    }
    replay.past.posted = replay.posted.into();
    Ok((replay.past, repair))
}

/// Whether a crash explains this last line.
fn is_torn(line: &[u8], has_header: bool) -> bool {
    let text = line.trim_ascii();
    if !has_header {
        // Anything else may be somebody's own file.
        return header_line().trim_end().as_bytes().strip_prefix(text).is_some_and(|rest| !rest.is_empty());
    }
    // A power cut can leave any bytes, and an editor adds a line end to a record that stops short.
    serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof() || !line.ends_with(b"\n"))
}

/// The parser sees one line at a time, so its own line number would mislead.
fn reason_of(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ").chars().take(300).collect()
}

/// Whether a posted message is this one of the history, where each image is fitted or has become a note.
fn became(posted: &Message, taken: &Message) -> bool {
    let matches = |parts: (&ContentItem, &ContentItem)| match parts {
        (ContentItem::InputImage(_), ContentItem::InputImage(_)) => true,
        (ContentItem::InputImage(_), ContentItem::InputText(note)) => {
            note.text.starts_with(toolyard_core::IMAGE_NOTE)
        }
        (posted, taken) => posted == taken,
    };
    posted.role == taken.role
        && posted.content.len() == taken.content.len()
        && posted.content.iter().zip(&taken.content).all(matches)
}

#[derive(Default)]
struct Replay {
    past: Past,
    /// It joins with the item that follows, because APIs refuse reasoning that leads to nothing.
    reasoning: Vec<HistoryEntry>,
    /// The places in the history of the calls of the step under way.
    calls: Vec<usize>,
    outputs: HashMap<String, Option<HistoryEntry>>,
    posted: VecDeque<Message>,
}

impl Replay {
    /// Says whether the record had a place.
    fn apply(&mut self, record: Record<'_>) -> bool {
        match record {
            Record::Entry(entry) => self.add(entry.into_owned()),
            Record::Output(entry) => match entry.item.call_id().and_then(|id| self.outputs.get_mut(id)) {
                Some(place @ None) if entry.item.output_kind().is_some() => *place = Some(entry.into_owned()),
                _ => return false,
            },
            Record::StepEnd => _ = self.end_step(),
            Record::History { entries } => {
                self.end_step();
                (self.past.history, self.past.tokens) = (entries, None);
            }
            Record::Tokens(tokens) => self.past.tokens = Some((tokens, self.past.history.len())),
            Record::State { key, value } => _ = self.past.state.insert(key.into_owned(), value.into_owned()),
            Record::MemoryPolluted => self.past.memory_polluted = true,
            Record::Child(lineage) => self.past.lineage = Some(lineage),
            Record::Posted { message } => self.posted.push_back(message.into_owned()),
        }
        true
    }

    fn add(&mut self, entry: HistoryEntry) {
        if matches!(entry.item, ResponseItem::Reasoning(_)) {
            return self.reasoning.push(entry);
        }
        if let ResponseItem::Message(message) = &entry.item
            && let Some(taken) = self.posted.iter().position(|posted| became(posted, message))
        {
            self.posted.remove(taken);
        }
        if !is_from_model(&entry.item) {
            self.end_step();
        }
        self.past.history.extend(self.reasoning.drain(..));
        if entry.item.call_kind().is_some() {
            self.calls.push(self.past.history.len());
            self.outputs.insert(entry.item.call_id().unwrap_or_default().to_owned(), None);
        }
        self.past.history.push(entry);
    }

    /// Gives each call its output. Returns those that stand in for an outcome that was never recorded.
    fn end_step(&mut self) -> Vec<HistoryEntry> {
        self.reasoning.clear();
        let mut unknown = Vec::new();
        for index in self.calls.drain(..) {
            let Some(call) = self.past.history.get(index) else { continue };
            let recorded = self.outputs.remove(call.item.call_id().unwrap_or_default()).flatten();
            let output = recorded.or_else(|| {
                let mut pair = History::from_iter([call.clone()]);
                let note_of = |id: &str| self.past.state.get(&call_note_key(id))?.as_str().map(str::to_owned);
                pair_calls_with_notes(&mut pair, note_of);
                pair.get(1).cloned().inspect(|output| unknown.push(output.clone()))
            });
            self.past.history.extend(output);
        }
        unknown
    }
}
