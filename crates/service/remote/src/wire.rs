//! What the two sides say to each other. The host opens a channel with a [`Request`], and may add [`Order`]s. The far
//! side answers with [`Report`]s, and with plain bytes for a file's content or a command's output.

mod action;
mod files;
mod verdict;

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{CollaborationMode, EnvironmentError, FileAttributes, Grant, Permissions};

pub(crate) use self::action::{WireAction, paths};
pub(crate) use self::files::{Hits, MAX_CONTENT_BYTES, Metadata, Query, WirePath};
pub(crate) use self::verdict::{Ruling, far_grants};
use crate::allowance::Allowance;

/// The most that one message holds of a command's output or input.
pub(crate) const MAX_STREAM_BYTES: usize = 16 << 20;

/// The host's greeting.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Terms {
    pub(crate) allowance: Allowance,
    /// How long either side may be silent.
    pub(crate) patience: Duration,
}

/// The far side's greeting, unless that is why it cannot serve.
#[derive(Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) cwd: WirePath,
    /// What both sides allow.
    pub(crate) allowance: Allowance,
    pub(crate) never_asks: bool,
    pub(crate) fixed_shell: bool,
    pub(crate) login_shell: bool,
    pub(crate) secrets: Vec<String>,
}

/// The contents that a [`WireAction`] names follow it, as do the bytes to type.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Judge(Caller, WireAction),
    /// Runs a command, or commits changes, with the attributes of the files that they restore.
    Do(Caller, WireAction, Vec<(WirePath, FileAttributes)>),
    Metadata(WirePath),
    Attributes(WirePath),
    Read {
        path: WirePath,
        max_bytes: u64,
    },
    LookAlikes(WirePath),
    Search(Query),
    /// Types into the command that this channel has started.
    Type {
        channel: u64,
    },
}

/// All that the far side learns of a call.
#[derive(Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) thread_id: String,
    pub(crate) call_id: String,
    pub(crate) may_ask: bool,
    pub(crate) mode: CollaborationMode,
    pub(crate) permissions: Permissions,
    /// Only those that the far side has offered itself.
    pub(crate) grants: Vec<Grant>,
    pub(crate) traceparent: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Answer { question: u64, answer: Result<(), String> },
    Cancel,
    Interrupt,
    Kill,
}

/// `leads` says where each of the action's [`paths`] leads now.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Ask {
        question: u64,
        ruling: Ruling,
        leads: Vec<WirePath>,
    },
    Judged {
        ruling: Ruling,
        leads: Vec<WirePath>,
    },
    /// The command may have text from outside.
    OutsideContent,
    /// The command has started, the changes are made, or the bytes are typed.
    Done,
    Exited {
        code: i32,
        note: Option<String>,
    },
    Metadata(Option<Metadata>),
    Attributes(Option<FileAttributes>),
    Paths(Vec<WirePath>),
    Found(Hits),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    Refused(String),
    Io { kind: String, message: String },
}

/// The kinds that cross the link. Any other arrives as `Other`.
const KINDS: [ErrorKind; 16] = [
    ErrorKind::AlreadyExists,
    ErrorKind::BrokenPipe,
    ErrorKind::DirectoryNotEmpty,
    ErrorKind::FileTooLarge,
    ErrorKind::InvalidData,
    ErrorKind::InvalidFilename,
    ErrorKind::InvalidInput,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::NotFound,
    ErrorKind::PermissionDenied,
    ErrorKind::QuotaExceeded,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::StorageFull,
    ErrorKind::TimedOut,
    ErrorKind::Unsupported,
];

impl From<EnvironmentError> for Failure {
    fn from(error: EnvironmentError) -> Self {
        match error {
            EnvironmentError::Io(error) => {
                Self::Io { kind: format!("{:?}", error.kind()), message: error.to_string() }
            }
            refusal => Self::Refused(refusal.to_string()),
        }
    }
}

impl From<Failure> for EnvironmentError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(text) => Self::Refused(text),
            Failure::Io { kind, message } => {
                let kind = KINDS.into_iter().find(|known| format!("{known:?}") == kind);
                io::Error::new(kind.unwrap_or(ErrorKind::Other), message).into()
            }
        }
    }
}
