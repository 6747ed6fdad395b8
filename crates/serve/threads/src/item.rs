//! What a thread consists of, for a person.

use std::path::PathBuf;

use toolyard_extension_api::{Action, Json, Message, Secrets, ToolName};

use crate::change::Change;

/// One thing that was said or done.
#[derive(Clone, Debug)]
pub enum Item {
    /// What the user said.
    Input {
        /// Its id.
        id: String,
        /// Its text and images.
        message: Message,
    },
    /// What the model said or thought.
    Text {
        /// Its id.
        id: String,
        /// Which of the two.
        stream: Stream,
        /// All of it so far. A message that a retry has voided has none.
        text: String,
    },
    /// A call of a tool.
    Call(Box<Call>),
    /// The conversation was replaced by a shorter one.
    Compaction {
        /// Its id.
        id: String,
    },
}

/// The kinds of text that a model streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// For the user.
    Message,
    /// Its reasoning.
    Thought,
}

/// A call of a tool. Known secrets are masked in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The call's id, which is unique in its thread.
    pub id: String,
    /// The tool.
    pub tool: ToolName,
    /// Its arguments, or a freeform tool's input as a string.
    pub input: Json,
    /// What it does.
    pub kind: CallKind,
    /// How far it is.
    pub status: CallStatus,
    /// What it gave, as text, cut to a size that a person could read.
    pub output: Option<String>,
    /// The same as a value, if it is from an MCP server.
    pub result: Option<Json>,
    /// That of a command that has ended.
    pub exit_code: Option<i64>,
    /// Whether its command has yielded, and goes on.
    pub still_runs: bool,
    /// How long it took. A saved thread does not say.
    pub duration_ms: Option<u64>,
}

/// What a call does, by its actions and not by its tool's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// It runs a command.
    Command {
        /// What the shell runs.
        script: String,
        /// Where.
        folder: PathBuf,
    },
    /// It changes files.
    Changes(Vec<Change>),
    /// Anything else.
    Other,
}

/// How far a call is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStatus {
    /// It runs, or waits.
    Open,
    /// It has succeeded.
    Completed,
    /// It has failed or was stopped, or its command's exit code is not 0.
    Failed,
    /// It was not allowed.
    Declined,
}

impl Call {
    pub(crate) fn new(id: &str, tool: ToolName, input: &str) -> Self {
        Self {
            id: id.to_owned(),
            tool,
            input: Json::parse(input).unwrap_or_else(|_| input.into()),
            kind: CallKind::Other,
            status: CallStatus::Open,
            output: None,
            result: None,
            exit_code: None,
            still_runs: false,
            duration_ms: None,
        }
    }

    /// The MCP server whose tool it is, as the tool's namespace spells it.
    pub fn mcp_server(&self) -> Option<&str> {
        self.tool.namespace()?.strip_prefix("mcp__")
    }
}

impl CallKind {
    /// `None` for an action that says no more than the call does.
    pub(crate) fn of(action: Action<'_>, secrets: &Secrets) -> Option<Self> {
        match action {
            Action::Command(command) => Some(Self::Command {
                script: secrets.mask(&command.script).into_owned(),
                folder: command.workdir.clone(),
            }),
            Action::FileChanges(changes) => Change::all_of(changes, secrets).map(Self::Changes),
            _ => None,
        }
    }
}

/// Numbers a turn's items, each kind apart, so that a message has the same id when it is read back without the thoughts.
#[derive(Default)]
pub(crate) struct Ids([u64; 4]);

impl Ids {
    pub(crate) fn text(&mut self, turn: &str, stream: Stream) -> String {
        match stream {
            Stream::Message => self.next(turn, 0, ""),
            Stream::Thought => self.next(turn, 1, "thought-"),
        }
    }

    pub(crate) fn input(&mut self, turn: &str) -> String {
        self.next(turn, 2, "input-")
    }

    pub(crate) fn compaction(&mut self, turn: &str) -> String {
        self.next(turn, 3, "compaction-")
    }

    /// For a turn that has had this many items, of any kinds.
    pub(crate) fn after(items: usize) -> Self {
        Self([items as u64; 4])
    }

    fn next(&mut self, turn: &str, kind: usize, prefix: &str) -> String {
        self.0[kind] += 1;
        format!("{turn}-{prefix}{}", self.0[kind])
    }
}
