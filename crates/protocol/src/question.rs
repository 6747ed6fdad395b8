//! What a call can wait for, and what ends the wait.

use serde::{Deserialize, Serialize};

use crate::{Answers, Question, ToolName};

record! {
    /// What a call waits to hear. Known secrets are masked in it.
    #[derive(Eq, Serialize, Deserialize)]
    pub struct OpenQuestion {
        /// The name to answer it by: its call's id, or `THREAD/CALL` if a child agent made the call.
        pub call_id: String,
        /// The tool.
        pub tool: ToolName,
        /// The input that will run, as the hooks left it: JSON text, or a freeform tool's raw input.
        pub input: String,
        /// What is asked.
        pub asks: Asks,
    }
}

/// The kinds of [`OpenQuestion`]. [`Decision::Deny`] answers any of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Asks {
    /// Whether the call may run. Answer with a [`Decision`].
    Approval {
        /// Why it needs approval.
        reasons: Vec<String>,
        /// What it would do, as far as its tool says.
        subjects: Vec<Subject>,
        /// What [`Decision::AllowForThread`] would cover, in words. `None` if it would count as [`Decision::Allow`].
        standing: Option<String>,
    },
    /// The model's questions to a person. Answer with [`Answers`].
    Answers {
        /// The questions.
        questions: Vec<Question>,
    },
    /// The result of a tool that runs elsewhere. Answer with [`Resolution::Result`].
    Result,
}

impl Asks {
    /// Whether `resolution` is of the right kind.
    pub fn takes(&self, resolution: &Resolution) -> bool {
        matches!(
            (self, resolution),
            (_, Resolution::Decision(Decision::Deny(_)))
                | (Self::Approval { .. }, Resolution::Decision(_))
                | (Self::Answers { .. }, Resolution::Answers(_))
                | (Self::Result, Resolution::Result(_))
        )
    }
}

/// An action, as a question keeps it. If the call would do anything else by the time of the answer, it does not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// A command.
    Command {
        /// Where it would run.
        environment_id: Option<String>,
        /// The text that the shell would run.
        script: String,
        /// Its working folder.
        workdir: String,
    },
    /// Changes to files.
    FileChanges {
        /// Where the files are.
        environment_id: Option<String>,
        /// The files that would be written or removed.
        paths: Vec<String>,
        /// Stands for the contents before and after, which may hold keys and so are not kept.
        digest: String,
    },
    /// More access for later calls.
    Permissions {
        /// Where it would hold.
        environment_id: Option<String>,
        /// Whether it includes the network.
        network: bool,
        /// The paths that could be read.
        read: Vec<String>,
        /// The paths that could be written.
        write: Vec<String>,
    },
}

/// An approver's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// This once.
    Allow,
    /// This, and for the rest of the thread what the request's `standing` describes.
    AllowForThread,
    /// No. The model reads the text, if there is any.
    Deny(String),
}

/// The answer to an [`OpenQuestion`]. It converts from a [`Decision`] and from [`Answers`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resolution {
    /// Yes or no.
    Decision(Decision),
    /// What a person said.
    Answers(Answers),
    /// A tool's result, in the form that the tool describes.
    Result(#[serde(with = "crate::json::stored")] crate::Json),
}

impl Resolution {
    /// The text of a denial, if it is one.
    pub fn denial(&self) -> Option<&str> {
        match self {
            Self::Decision(Decision::Deny(text)) => Some(text),
            _ => None,
        }
    }
}

impl From<Decision> for Resolution {
    fn from(decision: Decision) -> Self {
        Self::Decision(decision)
    }
}

impl From<Answers> for Resolution {
    fn from(answers: Answers) -> Self {
        Self::Answers(answers)
    }
}
