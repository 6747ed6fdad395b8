use crate::{FileChange, Permissions, ShellCommand};

/// What a call would do. Refuse a kind that you do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action<'a> {
    /// Run a command.
    Command(&'a ShellCommand),
    /// Change files.
    FileChanges(&'a [FileChange]),
    /// Give later commands and patches more access: for the turn, or with
    /// [`Decision::AllowForThread`](crate::Decision::AllowForThread) for the thread.
    Permissions {
        /// The access.
        permissions: &'a Permissions,
        /// The model's reason.
        justification: Option<&'a str>,
    },
    /// Run the tool that is being called.
    ToolCall,
}

impl Action<'_> {
    /// Its kind, if guards follow actions of that kind from tool to tool.
    pub fn kind(self) -> Option<EffectKind> {
        match self {
            Self::Command(_) => Some(EffectKind::Commands),
            Self::FileChanges(_) => Some(EffectKind::FileChanges),
            Self::Permissions { .. } | Self::ToolCall => None,
        }
    }
}

/// An [`Action`] that owns its data, as a tool declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Run a command.
    Command(ShellCommand),
    /// Change files.
    FileChanges(Vec<FileChange>),
    /// Give later commands and patches more access.
    Permissions {
        /// The access.
        permissions: Permissions,
        /// The model's reason.
        justification: Option<String>,
    },
}

impl Effect {
    /// As policies and approvers see it.
    pub fn as_action(&self) -> Action<'_> {
        match self {
            Self::Command(command) => Action::Command(command),
            Self::FileChanges(changes) => Action::FileChanges(changes),
            Self::Permissions { permissions, justification } => {
                Action::Permissions { permissions, justification: justification.as_deref() }
            }
        }
    }
}

/// What several tools can do alike, so that a guard on one of them must hold for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EffectKind {
    /// Running commands.
    Commands,
    /// Changing files.
    FileChanges,
}

impl EffectKind {
    /// One such action, in words.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Commands => "command",
            Self::FileChanges => "file change",
        }
    }
}
