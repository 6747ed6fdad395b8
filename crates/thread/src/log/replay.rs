//! From a log's bytes to the thread that wrote them.

use serde::de::IgnoredAny;

use super::format_1::upgrade;
use super::growth::Growth;
use super::lines::{
    CHECKPOINT_MARK, Checkpoint, FORMAT, Header, SUMMARY_MARK, VERSION, header_line, header_of,
};
use crate::record::Record;
use crate::state::ThreadState;

/// What a log holds, and what it needs before it can take new records.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replayed {
    /// The thread after its last whole record.
    pub state: ThreadState,
    /// The lines that were passed over, each by its number and with the rest of a sentence about it.
    pub warnings: Vec<(usize, &'static str)>,
    /// Where the log's torn end starts, which must be cut off.
    pub torn_at: Option<usize>,
    /// What must be appended first: a missing line end, or the header of this format.
    pub repair: String,
    /// How it has grown since its last checkpoint.
    pub growth: Growth,
}

/// Why a log cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The line of this number, counted from 1, is no record, and a crash does not explain it.
    Line(usize, String),
    /// A later release wrote it, in this version.
    NewerVersion(u64),
}

/// Reads a log of any format, from its start or from a checkpoint.
pub fn replay(log: &[u8]) -> Result<Replayed, Damage> {
    replay_with(log, |_, _| {})
}

/// Shows each record that counts to `visit`, in the present format and with the state that it is about to change.
pub(super) fn replay_with(
    log: &[u8],
    mut visit: impl FnMut(&ThreadState, &Record),
) -> Result<Replayed, Damage> {
    let (mut read, mut version) = (Replayed::default(), None);
    let body = log.strip_prefix("\u{feff}".as_bytes()).unwrap_or(log);
    let (mut end, content_end) = (log.len() - body.len(), log.trim_ascii_end().len());
    for (number, whole) in (1..).zip(body.split_inclusive(|&byte| byte == b'\n')) {
        let start = end;
        end += whole.len();
        match Line::read(whole.trim_ascii(), version, &read.state) {
            Ok(Line::Passed) => {}
            Ok(Line::Header(newer)) if newer > VERSION => return Err(Damage::NewerVersion(newer)),
            Ok(Line::Header(known)) => version = Some(known),
            Ok(Line::Checkpoint(state)) => {
                (read.state, read.growth, version) =
                    (*state, Growth::after_checkpoint(whole.len()), Some(VERSION));
            }
            Ok(Line::Records(records)) => {
                let mut bytes = whole.len();
                for record in records {
                    read.growth.add(&record, std::mem::take(&mut bytes));
                    if !read.state.ignores(&record) {
                        visit(&read.state, &record);
                    } else if matches!(record, Record::Output { .. }) {
                        read.warnings.push((number, "is an output that no call waits for, and is ignored"));
                    }
                    read.state.apply(record);
                }
            }
            Err(_) if end >= content_end && is_torn(whole, version.is_some()) => {
                read.warnings.push((number, "was only partly written, and is dropped"));
                read.torn_at = Some(start);
            }
            Err(reason) => return Err(Damage::Line(number, reason)),
        }
    }
    if read.torn_at.is_none() && body.last().is_some_and(|&byte| byte != b'\n') {
        read.repair.push('\n');
    }
    if version != Some(VERSION) {
        read.repair.push_str(&header_line());
    }
    Ok(read)
}

enum Line {
    Passed,
    Header(u64),
    Checkpoint(Box<ThreadState>),
    Records(Vec<Record>),
}

impl Line {
    fn read(text: &[u8], version: Option<u64>, state: &ThreadState) -> Result<Self, String> {
        let line = match version {
            _ if text.is_empty() => return Ok(Self::Passed),
            _ if text.starts_with(CHECKPOINT_MARK.as_bytes()) => {
                serde_json::from_slice(text).map(|Checkpoint { state }| Self::Checkpoint(state.into()))
            }
            None => {
                return Self::header(text).ok_or(format!("expected {} in UTF-8", header_line().trim_end()));
            }
            _ if text.starts_with(SUMMARY_MARK.as_bytes()) => {
                serde_json::from_slice(text).map(|IgnoredAny| Self::Passed)
            }
            Some(1) => serde_json::from_slice(text).map(|old| Self::Records(upgrade(state, old))),
            Some(_) => serde_json::from_slice(text).map(|record| Self::Records(vec![record])),
        };
        line.or_else(|error| {
            Self::header(text).or_else(|| Self::respelt_aid(text)).ok_or_else(|| reason_of(&error))
        })
    }

    fn header(text: &[u8]) -> Option<Self> {
        let header: Header = serde_json::from_slice(text).ok()?;
        (header.format == FORMAT && header.version > 0).then_some(Self::Header(header.version))
    }

    /// A checkpoint or a summary that a tool has written out again. The records before it say the same.
    fn respelt_aid(text: &[u8]) -> Option<Self> {
        #[derive(serde::Deserialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Aid {
            Checkpoint {},
            Summary {},
        }
        serde_json::from_slice::<Aid>(text).ok().map(|_| Self::Passed)
    }
}

/// Whether a crash explains this last line.
fn is_torn(line: &[u8], has_header: bool) -> bool {
    let text = line.trim_ascii();
    if !has_header {
        // Anything else may be somebody's own file.
        return (1..=VERSION).any(|version| header_of(version).as_bytes().starts_with(text));
    }
    // A power cut can leave any bytes, and an editor adds a line end to a record that stops short.
    serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof() || !line.ends_with(b"\n"))
}

/// The parser sees one line at a time, so its own line number would mislead.
fn reason_of(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at column ").chars().take(300).collect()
}
