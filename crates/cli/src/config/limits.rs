//! `[limits]`. An extension takes its own limits from the same table.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use toolyard::{AgentBuilder, Limits, Schema};

use super::{Keys, set};
use crate::failure::Failure;
use crate::stdin::Limit;

pub(crate) fn take(keys: &mut Keys) -> Result<Limits, Failure> {
    let mut limits = Limits::default();
    for (key, limit) in [
        ("limits.max_argument_bytes", &mut limits.max_argument_bytes),
        ("limits.max_argument_values", &mut limits.max_argument_values),
        ("limits.max_spec_bytes", &mut limits.max_spec_bytes),
        ("limits.max_tools", &mut limits.max_tools),
        ("limits.max_nesting", &mut limits.max_nesting),
    ] {
        *limit = keys.take(key)?.map_or(*limit, NonZeroUsize::get);
    }
    for (key, limit) in [
        ("limits.cleanup_timeout_ms", &mut limits.cleanup_timeout),
        ("limits.observer_timeout_ms", &mut limits.observer_timeout),
    ] {
        *limit = keys.take(key)?.map_or(*limit, millis);
    }
    limits.call_timeout = keys.take("limits.call_timeout_ms")?.map(millis);
    if let Some(calls) = keys.take::<NonZeroU32>("limits.max_calls_in_flight")? {
        limits.max_calls_in_flight = calls.get();
    }
    Ok(limits)
}

pub(crate) fn apply(keys: &mut Keys, limits: &Limits, agent: AgentBuilder) -> Result<AgentBuilder, Failure> {
    let steps = keys.take("limits.max_steps")?.map(NonZeroU32::get);
    let failures = keys.take("limits.max_repeated_failures")?.map(NonZeroU32::get);
    let agent = set(agent.limits(limits.clone()), steps, AgentBuilder::max_steps);
    let agent = set(agent, failures, AgentBuilder::max_repeated_failures);
    Ok(set(agent, keys.take("limits.answer_retries")?, AgentBuilder::answer_retries))
}

/// How much of standard input a prompt takes.
pub(crate) fn take_stdin(keys: &mut Keys) -> Result<Limit, Failure> {
    let key = "limits.max_stdin_bytes";
    Ok(Limit { bytes: keys.take(key)?.map_or(16 << 20, NonZeroUsize::get), key })
}

/// Why an answer's schema is too large, if it is. Compiling one takes up to 200 times its size.
pub(crate) fn check_schema(schema: &Schema, limits: &Limits) -> Result<(), String> {
    let limit = limits.max_spec_bytes;
    if schema.json().text().len() > limit {
        return Err(format!("it is over the limit of {limit} bytes, which `limits.max_spec_bytes` sets"));
    }
    Ok(())
}

/// The limits of `serve`.
pub(crate) struct RpcLimits {
    pub(crate) line_bytes: usize,
    pub(crate) backlog_bytes: usize,
    pub(crate) threads: usize,
}

impl RpcLimits {
    pub(crate) fn take(keys: &mut Keys) -> Result<Self, Failure> {
        Ok(Self {
            line_bytes: keys.take("limits.max_rpc_line_bytes")?.map_or(32 << 20, NonZeroUsize::get),
            backlog_bytes: keys.take("limits.max_rpc_backlog_bytes")?.map_or(4 << 20, NonZeroUsize::get),
            threads: keys.take("limits.max_rpc_threads")?.map_or(256, NonZeroUsize::get),
        })
    }
}

pub(crate) fn millis(ms: NonZeroU64) -> Duration {
    Duration::from_millis(ms.get())
}
