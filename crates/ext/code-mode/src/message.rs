//! All that passes between a script's engine and its host, whether the engine is a thread or a process.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_extension_api::Json;

/// What one cell may use in its whole life.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// Bounds the heap and, separately, the arguments of unfinished calls and the results that wait to be taken.
    pub(crate) memory_bytes: usize,
    /// Time spent running, as opposed to waiting for a tool or a timer.
    pub(crate) cpu_time: Duration,
    pub(crate) nested_calls: usize,
    pub(crate) output_bytes: usize,
}

/// From the host.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Start { source: String, limits: Limits },
    Settled(Settled),
    Answer(Answer),
}

/// The result of a call or a search.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settled {
    pub(crate) id: usize,
    pub(crate) result: Result<Json, String>,
}

impl Settled {
    pub(crate) fn bytes(&self) -> usize {
        self.result.as_ref().map_or_else(String::len, |value| value.text().len())
    }
}

/// From the engine.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// A worker holds no script, and can take one. Every version must spell this alike.
    Ready {
        version: String,
    },
    /// The script computes, and has this much CPU time left.
    Running {
        left: Duration,
    },
    Waiting,
    /// Results of this size have entered the script's heap.
    Took {
        bytes: usize,
    },
    Call {
        id: usize,
        name: String,
        input: Json,
    },
    Search {
        id: usize,
        query: String,
        limit: Option<usize>,
    },
    /// The script waits until it has the [`Answer`].
    Ask(Question),
    Text(String),
    Image {
        url: String,
        detail: Option<String>,
    },
    Notify(String),
    Yield,
    /// The last report about a script.
    Ended(End),
}

/// An engine sends [`Report::Took`] once it has this much to report.
pub(crate) const UNREPORTED_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    HasTool(String),
    Tools,
    Declaration(String),
    Store(String, Slot),
    Load(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    HasTool(bool),
    /// The name and description of every tool.
    Tools(Vec<(String, String)>),
    Declaration(Option<String>),
    Store(Result<(), String>),
    Load(Slot),
}

/// What a key holds. An `Option` would be written like the value `null`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Slot {
    Nothing,
    Value(Json),
}

/// How a script ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum End {
    Completed,
    /// The message, line and stack, for the model.
    Failed(String),
    Terminated,
}
