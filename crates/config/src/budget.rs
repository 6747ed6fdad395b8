//! `[budget]`: what a turn may spend, together with its children.
//!
//! # Keys
//!
//! - `budget.max_tokens` (integer): Input and output of all requests.
//! - `budget.max_cost_usd` (number): Dollars. A response of unknown price ends the turn.
//! - `budget.max_calls` (integer): Tool calls, scripts' too. One past it does not start.
//! - `budget.max_seconds` (number): Running time, without pauses. It interrupts no call or response.

use std::num::NonZeroU64;
use std::time::Duration;

use toolyard::threads::Budget;

use crate::error::ConfigError;
use crate::keys::{Keys, set};

/// The most dollars or seconds. More is a slip, and would not fit the log's numbers.
const MOST: f64 = 1e9;

/// A failed turn's event has only the error's text, so a limit is known by its words.
const WAYS_OUT: [(&str, &str); 7] = [
    ("the turn has used ", "raise `budget.max_tokens`"),
    ("the turn has cost ", "raise `budget.max_cost_usd`"),
    ("the turn has a budget in dollars", "set `model_info.prices`, or remove `budget.max_cost_usd`"),
    ("the turn needs more tool calls", "raise `budget.max_calls`"),
    ("the turn has run for longer", "raise `budget.max_seconds`"),
    ("the turn reached its limit of ", "raise `limits.max_steps`"),
    ("the same call has failed ", "raise `limits.max_repeated_failures`"),
];

pub(crate) fn take(keys: &mut Keys) -> Result<Budget, ConfigError> {
    let mut budget = Budget::default();
    budget = set(budget, keys.take("budget.max_tokens")?.map(NonZeroU64::get), Budget::with_tokens);
    budget = set(budget, keys.take("budget.max_calls")?.map(NonZeroU64::get), Budget::with_calls);
    budget = set(budget, take_amount(keys, "max_cost_usd")?, Budget::with_dollars);
    Ok(set(budget, take_amount(keys, "max_seconds")?.map(Duration::from_secs_f64), Budget::with_time))
}

fn take_amount(keys: &mut Keys, name: &str) -> Result<Option<f64>, ConfigError> {
    match keys.take_at::<f64>(&["budget", name])? {
        Some(amount) if !(amount > 0.0 && amount <= MOST) => Err(keys.invalid(
            &["budget", name],
            "expected a number above 0 and at most 1000000000; leave it out for no limit",
        )),
        amount => Ok(amount),
    }
}

/// The error of a turn that a configured limit has stopped, with the key that sets it. `None` for any other error.
pub fn explain_limit(error: &str) -> Option<String> {
    let (_, way_out) = WAYS_OUT.iter().find(|(start, _)| error.starts_with(start))?;
    // What follows the cause is advice for a host in Rust.
    let cause = error.split_once("; ").map_or(error, |(cause, _)| cause);
    Some(format!("{cause}; {way_out}"))
}
