use std::path::PathBuf;

use crate::Permissions;

/// A script for a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShellCommand {
    /// The text that the shell runs.
    pub script: String,
    /// Where it runs.
    pub workdir: PathBuf,
    /// The shell that the model asked for. `None` means the environment's own.
    pub shell: Option<String>,
    /// Whether the shell should read the user's profile.
    pub login: bool,
    /// Whether it gets a terminal. Without one, its standard input is at its end.
    pub tty: bool,
    /// What it asks to be allowed.
    pub access: Access,
    /// Why it asks for that, for the person who approves.
    pub justification: Option<String>,
    /// The first words of similar commands, which that person may approve along with it.
    pub prefix_rule: Option<Vec<String>>,
}

impl ShellCommand {
    /// A script for the environment's own shell, without a profile, a terminal or more access.
    pub fn new(script: impl Into<String>, workdir: impl Into<PathBuf>) -> Self {
        Self {
            script: script.into(),
            workdir: workdir.into(),
            shell: None,
            login: false,
            tty: false,
            access: Access::Default,
            justification: None,
            prefix_rule: None,
        }
    }
}

/// What a command asks to be allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// What the sandbox allows, and what has been granted.
    Default,
    /// These as well.
    Additional(Permissions),
    /// Everything: it runs unconfined.
    Escalated,
}
