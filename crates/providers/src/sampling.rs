//! What a host asks of every response, before it is fitted to the model.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub(crate) struct Sampling {
    pub(crate) temperature: Option<f64>,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) reasoning_summary: Option<ReasoningSummary>,
    pub(crate) max_output_tokens: Option<u64>,
}

/// How much of its reasoning a model shows. Only the Responses API tells the lengths apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasoningSummary {
    /// The server chooses.
    Auto,
    /// A short summary.
    Concise,
    /// A long summary.
    Detailed,
    /// Nothing.
    None,
}
