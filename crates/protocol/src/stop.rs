//! Why a response ended.

use serde::{Deserialize, Serialize};

/// Why a response ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The model had finished, with or without calls.
    Finished,
    /// It reached the limit on output tokens.
    TokenLimit,
    /// The provider's filter stopped it.
    ContentFilter,
    /// The stream broke or was cancelled.
    Interrupted,
}
