//! The format. A change that an older release would misread needs a new [`VERSION`].

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_extension_api::{History, HistoryEntry, Message};

pub(super) const VERSION: u64 = 1;
pub(super) const FORMAT: &str = "toolyard-thread";
/// The parser refuses 128 levels, and what is written must be read again.
pub(super) const MAX_DEPTH: usize = 120;

/// The first line.
#[derive(Deserialize)]
pub(super) struct Header {
    pub(super) format: String,
    pub(super) version: u64,
}

pub(super) fn header_line() -> String {
    format!("{{\"format\":\"{FORMAT}\",\"version\":{VERSION}}}\n")
}

/// Any later line.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Record<'a> {
    /// Joins the history.
    Entry(Cow<'a, HistoryEntry>),
    /// A call has ended. Its output waits for its siblings.
    Output(Cow<'a, HistoryEntry>),
    /// The outputs that wait join the history, in call order.
    StepEnd,
    /// Replaces the history, and restarts the token count.
    History {
        entries: History,
    },
    Tokens(Tokens),
    State {
        key: Cow<'a, str>,
        value: Cow<'a, Value>,
    },
    MemoryPolluted,
    /// The thread works for another. Only ever the first record.
    Child(Lineage),
    /// Waits for a step, until an `Entry` has the same message.
    Posted {
        message: Cow<'a, Message>,
    },
}

/// Where a child stands.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub(crate) parent: String,
    pub(crate) role: String,
    pub(crate) depth: u32,
}

/// The token accounting after a response.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub(crate) reported: Option<u64>,
    pub(crate) overhead: u64,
    pub(crate) unreported: u64,
    pub(crate) baseline: Option<u64>,
}

impl Record<'_> {
    pub(super) fn line(&self) -> serde_json::Result<String> {
        let mut line = serde_json::to_string(self)?;
        // Few lines have enough brackets to need the closer look.
        if line.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() > MAX_DEPTH {
            let mut value = serde_json::to_value(self)?;
            if prune(&mut value, MAX_DEPTH) {
                line = value.to_string();
            }
        }
        line.push('\n');
        Ok(line)
    }
}

/// Puts `null` for all that is nested more than `levels` deep, and says whether there was any.
pub(super) fn prune(value: &mut Value, levels: usize) -> bool {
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
