use std::error::Error;
use std::fmt;

/// Starts every failure whose text is not ours, because the Responses API has no flag for failure.
pub(crate) const FAILURE_MARKER: &str = "Tool call failed: ";

/// Why a call gave no output of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FunctionCallError {
    /// The model reads this text as it is, and the turn goes on. Say what was wrong and what to send instead.
    #[error("{0}")]
    RespondToModel(String),
    /// An internal contract is broken. The call gets a failed output, and the turn ends with this error.
    #[error("{0}")]
    Fatal(String),
}

impl FunctionCallError {
    /// A failure that the model reads word for word.
    pub fn respond(message: impl Into<String>) -> Self {
        Self::RespondToModel(message.into())
    }

    /// A failure in someone else's words, which the model reads after a marker that the call failed.
    pub fn failed(cause: impl fmt::Display) -> Self {
        Self::RespondToModel(format!("{FAILURE_MARKER}{cause}"))
    }
}

/// The error of a typed tool's handler, a hook or a contributor. `?` turns any error into it.
///
/// The model reads the error and its causes after a marker that the call failed, and the turn goes on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError(Repr);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Repr {
    Own(FunctionCallError),
    Foreign(String),
}

impl ToolError {
    /// A failure that the model reads word for word. Say what was wrong and what to send instead.
    pub fn respond(message: impl Into<String>) -> Self {
        Self(Repr::Own(FunctionCallError::respond(message)))
    }

    /// A broken internal contract, which ends the turn.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self(Repr::Own(FunctionCallError::Fatal(message.into())))
    }
}

// `ToolError` must never implement `Error`, or this would overlap with `From<T> for T`.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = match error.into().downcast::<FunctionCallError>() {
            Ok(own) => return Self(Repr::Own(*own)),
            Err(error) => error,
        };
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()).take(16) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        Self(Repr::Foreign(text))
    }
}

impl From<ToolError> for FunctionCallError {
    fn from(error: ToolError) -> Self {
        match error.0 {
            Repr::Own(error) => error,
            Repr::Foreign(text) => Self::failed(text),
        }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Own(error) => error.fmt(f),
            Repr::Foreign(text) => f.write_str(text),
        }
    }
}
