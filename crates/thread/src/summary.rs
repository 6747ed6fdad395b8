use std::fmt;

use serde::{Deserialize, Serialize};
use toolyard_protocol::TokenUsage;

use crate::record::Restrictions;

/// What a list shows of a thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ThreadSummary {
    /// Its id.
    pub id: String,
    /// The folder in which it last worked. A log of format 1 has none.
    pub folder: Option<String>,
    /// The start of its first input.
    pub first_prompt: String,
    /// When its first turn started, in seconds since 1970. 0 if that is unknown.
    pub created_at: u64,
    /// When it last changed, likewise.
    pub updated_at: u64,
    /// How its last turn stands.
    pub status: ThreadStatus,
    /// How many turns it has started.
    pub turns: u64,
    /// What its own requests have used.
    pub usage: TokenUsage,
    /// The thread that it works for, if it is a child.
    pub parent: Option<String>,
    /// The limits that its host has set.
    pub restrictions: Restrictions,
}

/// How a turn stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ThreadStatus {
    /// There has been none.
    #[default]
    New,
    /// It runs, or its process has died: a log cannot tell which.
    Unfinished,
    /// It has an open question.
    Waiting,
    /// It has its answer.
    Completed,
    /// An error ended it.
    Failed,
    /// The host cancelled it.
    Cancelled,
    /// Its log is damaged, of a later release, or out of reach. Resuming it names the cause.
    Unreadable,
}

impl fmt::Display for ThreadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::New => "new",
            Self::Unfinished => "unfinished",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Unreadable => "unreadable",
        })
    }
}
