//! The four kinds of line: the header, records, and the checkpoints and summaries that spare a reader the records.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::Record;
use crate::state::ThreadState;
use crate::summary::ThreadSummary;

/// The version of the format that is written.
pub const VERSION: u64 = 2;
/// How a checkpoint's line starts. A reader may skip all before the last one.
pub const CHECKPOINT_MARK: &str = r#"{"type":"checkpoint","version":2,"state":"#;
/// How a summary's line starts. If a log ends with one, a list needs no other line.
pub const SUMMARY_MARK: &str = r#"{"type":"summary","version":2,"summary":"#;

pub(super) const FORMAT: &str = "toolyard-thread";
/// The parser refuses 128 levels, and what is written must be read again.
const RECORD_DEPTH: usize = 119;
/// A checkpoint holds what a record held, a few levels further in.
const CHECKPOINT_DEPTH: usize = 125;

/// The first line, and the one at which an older log goes on in this format.
#[derive(Deserialize)]
pub(super) struct Header {
    pub(super) format: String,
    pub(super) version: u64,
}

#[derive(Deserialize)]
pub(super) struct Checkpoint {
    pub(super) state: ThreadState,
}

/// The header of a log in this format.
pub fn header_line() -> String {
    header_of(VERSION)
}

pub(super) fn header_of(version: u64) -> String {
    format!("{{\"format\":\"{FORMAT}\",\"version\":{version}}}\n")
}

/// A record's line. What is nested too deep to be read again becomes `null`.
pub fn record_line(record: &Record) -> serde_json::Result<String> {
    readable(record, RECORD_DEPTH + 1).map(|json| json + "\n")
}

/// A line that stands for all before it.
pub fn checkpoint_line(state: &ThreadState) -> serde_json::Result<String> {
    readable(state, CHECKPOINT_DEPTH).map(|json| format!("{CHECKPOINT_MARK}{json}}}\n"))
}

/// A line that says what a list shows.
pub fn summary_line(summary: &ThreadSummary) -> serde_json::Result<String> {
    serde_json::to_string(summary).map(|json| format!("{SUMMARY_MARK}{json}}}\n"))
}

/// The summary with which `log` ends, if it does.
pub fn summary_of(log: &[u8]) -> Option<ThreadSummary> {
    let last = log.trim_ascii_end().rsplit(|byte| *byte == b'\n').next()?;
    serde_json::from_slice(last.strip_prefix(SUMMARY_MARK.as_bytes())?.strip_suffix(b"}")?).ok()
}

/// Whether a record could not hold this value whole.
pub fn nests_too_deep(value: &Value) -> bool {
    prune(&mut value.clone(), RECORD_DEPTH)
}

fn readable(value: &impl Serialize, levels: usize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    if depth_of(&json) <= levels {
        return Ok(json);
    }
    let mut value = serde_json::to_value(value)?;
    prune(&mut value, levels);
    Ok(value.to_string())
}

fn depth_of(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string, mut bytes) = (0_usize, 0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// Puts `null` for all that is nested more than `levels` deep, and says whether there was any.
fn prune(value: &mut Value, levels: usize) -> bool {
    let visit = |pruned, child: &mut Value| prune(child, levels - 1) | pruned;
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => {
            *value = Value::Null;
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, visit),
        Value::Object(fields) => fields.values_mut().fold(false, visit),
        _ => false,
    }
}
