//! The ways in which a command ends badly, and their exit statuses.

use crate::terminal;

/// Each message is one line that names the cause and, where there is one, the way out.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Bad usage or configuration.
    Usage(String),
    /// A turn or a call failed.
    Failed(String),
    /// Ctrl-C, SIGTERM or SIGHUP.
    Interrupted,
}

impl Failure {
    pub(crate) fn status(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Usage(_) => 2,
            Self::Interrupted => 130,
        }
    }

    pub(crate) fn report(&self) {
        match self {
            Self::Usage(message) | Self::Failed(message) => terminal::error(message),
            Self::Interrupted => terminal::note("Cancelled."),
        }
    }
}
