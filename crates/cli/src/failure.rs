//! The ways in which a command ends badly, and their exit statuses.

use toolyard_config::ConfigError;

/// Each message is one line that names the cause and, where there is one, the way out.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Bad usage or configuration.
    Usage(String),
    /// A turn or a call failed.
    Failed(String),
    /// The user has been told all there is, and this is the status.
    Told(u8),
    /// Ctrl-C, SIGTERM or SIGHUP.
    Interrupted,
}

impl Failure {
    pub(crate) fn status(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Usage(_) => 2,
            Self::Told(status) => *status,
            Self::Interrupted => 130,
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.to_string())
    }
}
