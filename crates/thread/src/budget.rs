//! What a turn may spend, and what it has.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_protocol::Cost;

/// Limits for each turn, together with its children. By default there are none.
///
/// They are checked before each request, so the last response may take a turn past them. The turn then fails, and can
/// go on under a larger budget.
///
/// Summaries count too. A call past the limit waits for a larger one, but a nested call or a child's is refused. A
/// kill loses the time since the last record.
///
/// ```
/// # use std::time::Duration;
/// # use toolyard_thread::Budget;
/// let budget = Budget::dollars(2.0).with_calls(50).with_time(Duration::from_secs(600));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<Cost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    millis: Option<u64>,
}

impl Budget {
    /// See [`Self::with_tokens`].
    pub fn tokens(tokens: u64) -> Self {
        Self::default().with_tokens(tokens)
    }

    /// See [`Self::with_dollars`].
    pub fn dollars(dollars: f64) -> Self {
        Self::default().with_dollars(dollars)
    }

    /// See [`Self::with_calls`].
    pub fn calls(calls: u64) -> Self {
        Self::default().with_calls(calls)
    }

    /// See [`Self::with_time`].
    pub fn time(time: Duration) -> Self {
        Self::default().with_time(time)
    }

    /// Limits the input and output of every request, summed. Where a provider reports none, they are estimated.
    pub fn with_tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Limits the cost in US dollars. A response of unknown cost ends the turn. What is no amount counts as zero.
    pub fn with_dollars(self, dollars: f64) -> Self {
        Self { cost_usd: Some(Cost::from_dollars(dollars.clamp(0.0, 1e9)).unwrap_or_default()), ..self }
    }

    /// Limits the tool calls, those of scripts too. A call past the limit does not start.
    pub fn with_calls(self, calls: u64) -> Self {
        Self { calls: Some(calls), ..self }
    }

    /// Limits the time for which the turn runs. The time between a stop and going on does not count.
    pub fn with_time(self, time: Duration) -> Self {
        Self { millis: Some(time.as_millis().try_into().unwrap_or(u64::MAX)), ..self }
    }

    pub(crate) fn limits_time(&self) -> bool {
        self.millis.is_some()
    }

    /// The limit, if the call with this number, counted from 1, is past it.
    pub(crate) fn refuses_call(&self, number: u64) -> Option<Overrun> {
        self.calls.filter(|limit| number > *limit).map(|limit| Overrun::Calls { limit })
    }

    /// The limit that leaves no room for another request.
    pub(crate) fn overrun(&self, spend: &Spend) -> Option<Overrun> {
        let tokens = self.tokens.filter(|limit| spend.tokens >= *limit);
        let cost = self.cost_usd.filter(|limit| spend.cost_usd >= *limit);
        let time = self.millis.filter(|limit| spend.millis >= *limit);
        (tokens.map(|limit| Overrun::Tokens { limit, spent: spend.tokens }))
            .or(cost.map(|limit| Overrun::Cost { limit, spent: spend.cost_usd }))
            .or((self.cost_usd.is_some() && spend.unpriced).then_some(Overrun::UnknownCost))
            .or(self.refuses_call(spend.calls))
            .or(time.map(|limit| Overrun::Time { limit: Duration::from_millis(limit) }))
    }
}

/// What counts against a [`Budget`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spend {
    /// Input and output.
    pub tokens: u64,
    /// The cost of the responses that had one.
    pub cost_usd: Cost,
    /// Whether a response had none.
    pub unpriced: bool,
    /// Tool calls.
    pub calls: u64,
    /// Running time.
    pub millis: u64,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost_usd = self.cost_usd + other.cost_usd;
        self.unpriced |= other.unpriced;
        self.calls = self.calls.saturating_add(other.calls);
        self.millis = self.millis.saturating_add(other.millis);
    }
}

/// The limit of a [`Budget`] that a turn has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Overrun {
    /// That on tokens.
    #[error("the turn has used {spent} tokens, and its budget is {limit}")]
    Tokens {
        /// The limit.
        limit: u64,
        /// What was used.
        spent: u64,
    },
    /// That on money.
    #[error("the turn has cost {spent}, and its budget is {limit}")]
    Cost {
        /// The limit.
        limit: Cost,
        /// What was spent.
        spent: Cost,
    },
    /// That on money cannot be kept, because the model has no prices or the provider reports no usage.
    #[error("the turn has a budget in dollars, but the cost of a response is unknown")]
    UnknownCost,
    /// That on calls.
    #[error("the turn needs more tool calls than its budget of {limit}")]
    Calls {
        /// The limit.
        limit: u64,
    },
    /// That on time.
    #[error("the turn has run for longer than its budget of {limit:?}")]
    Time {
        /// The limit.
        limit: Duration,
    },
}
