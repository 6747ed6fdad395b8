//! What a host asks of every response, before it is fitted to the model.

use serde::{Deserialize, Serialize};

use crate::Client;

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

impl Client {
    /// Sets the sampling temperature. By default the server chooses. A model that takes none gets none.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.drafter.sampling.temperature = Some(temperature);
        self
    }

    /// Sets how hard the model thinks: a level such as `none`, `low` or `high`, or a number of tokens.
    /// It is translated to the model's [`ReasoningForm`](toolyard_extension_api::ReasoningForm), if that is known.
    ///
    /// | Form | A level | A number | `none` |
    /// |---|---|---|---|
    /// | unknown | As given | A budget on Messages, else as given | Off |
    /// | `none` | Left out | Left out | Left out |
    /// | `effort`, `adaptive` | As given | `low` to 4,096, `medium` to 10,000, then `high` | Off |
    /// | `always_adaptive` | As given | The same | `low` |
    /// | `budget_or_adaptive` | As given | A budget | Off |
    /// | `budget` | A budget: 1,024, 4,096, 10,000, 16,000, 24,000 or 32,000 | A budget | Off |
    ///
    /// Only Messages has budgets. Claude gets `low` for `minimal`, and Claude 4.6 `high` for `xhigh`.
    #[must_use]
    pub fn reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        self.drafter.sampling.reasoning_effort = Some(effort.into());
        self
    }

    /// Sets how much of its reasoning the model shows. By default a model that is known to think is asked for
    /// [`ReasoningSummary::Auto`].
    ///
    /// That default holds on Responses and Messages. Asking never turns thinking on.
    #[must_use]
    pub fn reasoning_summary(mut self, summary: ReasoningSummary) -> Self {
        self.drafter.sampling.reasoning_summary = Some(summary);
        self
    }

    /// Limits the tokens of one response, reasoning included.
    #[must_use]
    pub fn max_output_tokens(mut self, tokens: u64) -> Self {
        self.drafter.sampling.max_output_tokens = Some(tokens);
        self
    }
}
