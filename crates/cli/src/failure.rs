//! The ways in which a command ends badly, and their exit statuses.

use std::time::Duration;

use crate::terminal;

/// How long a cancelled run waits to say so. Standard error may be the very pipe that nobody reads.
const LAST_WORD: Duration = Duration::from_millis(500);

/// Each message is one line that names the cause and, where there is one, the way out.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Bad usage or configuration.
    Usage(String),
    /// A turn or a call failed.
    Failed(String),
    /// A turn has left questions open, and has said which.
    Waiting,
    /// Ctrl-C, SIGTERM or SIGHUP.
    Interrupted,
}

impl Failure {
    pub(crate) fn status(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Usage(_) => 2,
            Self::Waiting => 3,
            Self::Interrupted => 130,
        }
    }

    pub(crate) fn report(&self) {
        match self {
            Self::Usage(message) | Self::Failed(message) => terminal::error(message),
            Self::Waiting => {}
            Self::Interrupted => {
                let (said, done) = std::sync::mpsc::channel();
                _ = std::thread::Builder::new().spawn(move || {
                    terminal::note("Cancelled.");
                    said.send(())
                });
                _ = done.recv_timeout(LAST_WORD);
            }
        }
    }
}
