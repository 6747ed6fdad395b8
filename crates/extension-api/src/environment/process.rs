use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use toolyard_protocol::Permissions;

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

/// A running command. Dropping it ends its whole process group.
///
/// Its methods take `&self`, so that one task can read while another writes or signals.
#[async_trait]
pub trait Process: Send + Sync + 'static {
    /// Waits for what happens next. If the future is dropped, nothing is lost.
    ///
    /// Standard output and error come as one stream, in the order of writing. The command blocks while nobody reads.
    /// [`ProcessEvent::Exited`] follows the last output, even if a child still holds the pipe, and then repeats.
    async fn next(&self) -> io::Result<ProcessEvent>;

    /// Writes to its terminal. It is an error if it has none.
    async fn write(&self, input: &[u8]) -> io::Result<()>;

    /// Interrupts its process group, as Ctrl-C would.
    fn interrupt(&self);

    /// Ends its process group. The output so far can still be read.
    fn kill(&self);

    /// Once it has exited: what its sandbox seems to have stopped, and what a model can do about that.
    fn confinement_note(&self) -> Option<String> {
        None
    }
}

/// What a running command did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProcessEvent {
    /// It wrote these bytes, which may end inside a character.
    Output(Vec<u8>),
    /// It ended with this code. A signal gives 128 plus its number.
    Exited(i32),
}
