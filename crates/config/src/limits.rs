//! `[limits]`. An extension takes its own limits from the same table.
//!
//! # Keys
//!
//! - `limits.max_steps` (integer; 1000): Requests in a turn.
//! - `limits.max_repeated_failures` (integer; 10): Identical failing calls in a row.
//! - `limits.answer_retries` (integer; 2): Retries of an answer that misses its schema.
//! - `limits.max_calls_in_flight` (integer; 64): Calls running at once. More wait.
//! - `limits.max_argument_bytes` (integer; 16 MiB): One call's input.
//! - `limits.max_argument_values` (integer; 2000000): Its JSON values.
//! - `limits.max_spec_bytes` (integer; 1 MiB): One tool's spec, or an answer's schema.
//! - `limits.max_tools` (integer; 100000): Tools in a plan.
//! - `limits.max_nesting` (integer; 8): How deep tools call tools.
//! - `limits.call_timeout_ms` (integer): A call's running time.
//! - `limits.cleanup_timeout_ms` (integer; 5000): Clean-up after a cancel or time-out, and `SessionEnd` hooks.
//! - `limits.observer_timeout_ms` (integer; 10000): An observer's time for one event.
//! - `limits.max_stop_blocks` (integer; 8): How often `Stop` hooks send a turn back.
//! - `limits.max_stdin_bytes` (integer; 16 MiB): What `run` takes from standard input.
//! - `limits.max_rpc_line_bytes` (integer; 32 MiB): One line that `serve` or `acp` reads.
//! - `limits.max_rpc_backlog_bytes` (integer; 4 MiB): Their unread output. At the limit, turns pause.
//! - `limits.max_rpc_threads` (integer; 256): Their open threads, without child agents.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::Path;
use std::time::Duration;

use toolyard::serve::threads::ServerSettings;
use toolyard::{AgentBuilder, Limits};

use crate::error::ConfigError;
use crate::keys::{Keys, set};

pub(crate) fn take(keys: &mut Keys) -> Result<Limits, ConfigError> {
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
    limits.max_stop_blocks = keys.take("limits.max_stop_blocks")?.unwrap_or(limits.max_stop_blocks);
    limits.call_timeout = keys.take("limits.call_timeout_ms")?.map(millis);
    if let Some(calls) = keys.take::<NonZeroU32>("limits.max_calls_in_flight")? {
        limits.max_calls_in_flight = calls.get();
    }
    Ok(limits)
}

pub(crate) fn apply(
    keys: &mut Keys,
    limits: &Limits,
    agent: AgentBuilder,
) -> Result<AgentBuilder, ConfigError> {
    let steps = keys.take("limits.max_steps")?.map(NonZeroU32::get);
    let failures = keys.take("limits.max_repeated_failures")?.map(NonZeroU32::get);
    let agent = set(agent.limits(limits.clone()), steps, AgentBuilder::max_steps);
    let agent = set(agent, failures, AgentBuilder::max_repeated_failures);
    Ok(set(agent, keys.take("limits.answer_retries")?, AgentBuilder::answer_retries))
}

/// How much of standard input a prompt takes.
pub(crate) fn take_stdin(keys: &mut Keys) -> Result<usize, ConfigError> {
    Ok(keys.take("limits.max_stdin_bytes")?.map_or(16 << 20, NonZeroUsize::get))
}

pub(crate) fn take_server(
    keys: &mut Keys,
    limits: &Limits,
    home: &Path,
) -> Result<ServerSettings, ConfigError> {
    let mut server = ServerSettings::default();
    for (key, limit) in [
        ("limits.max_rpc_line_bytes", &mut server.max_line_bytes),
        ("limits.max_rpc_backlog_bytes", &mut server.max_backlog_bytes),
        ("limits.max_rpc_threads", &mut server.max_threads),
    ] {
        *limit = keys.take(key)?.map_or(*limit, NonZeroUsize::get);
    }
    (server.max_schema_bytes, server.home) = (limits.max_spec_bytes, Some(home.to_owned()));
    Ok(server)
}

pub(crate) fn millis(ms: NonZeroU64) -> Duration {
    Duration::from_millis(ms.get())
}
