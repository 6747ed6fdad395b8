use std::error::Error;

use toolyard_agent::LogError;

/// Why a request to Temporal, or a turn on it, failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemporalError {
    /// The server cannot be reached, or refused.
    #[error("Temporal: {0}")]
    Server(String),
    /// The thread of this id has a turn under way.
    #[error("the thread `{0}` has a turn under way: steer it, wait for it, or cancel it")]
    Busy(String),
    /// The thread of this id has none.
    #[error("the thread `{0}` has no turn under way")]
    NoTurn(String),
    /// The request is too large or does not fit, and nothing has changed.
    #[error("{0}")]
    Refused(String),
    /// The turn failed, for this reason. The thread takes new input all the same.
    #[error("{0}")]
    Failed(String),
    /// The turn was cancelled.
    #[error("the turn was cancelled")]
    Cancelled,
    /// The thread store failed.
    #[error(transparent)]
    Log(#[from] LogError),
}

impl TemporalError {
    /// A transport's error says what went wrong only in its innermost cause.
    pub(crate) fn server(error: impl Error) -> Self {
        let (own, cause) =
            (error.to_string(), std::iter::successors(error.source(), |it| (*it).source()).last());
        // The SDK prints some of its causes as Rust values.
        let own = own.split("tonic::").next().unwrap_or_default().trim_end_matches([' ', ':']);
        Self::Server(match cause.map(ToString::to_string) {
            Some(cause) if !own.contains(&cause) => format!("{own}: {cause}"),
            _ => own.to_owned(),
        })
    }
}
