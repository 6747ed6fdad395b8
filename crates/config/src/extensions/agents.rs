//! # Keys
//!
//! - `features.multi_agent` (boolean; true): Child agents.
//! - `features.multi_agent_v2` (boolean; false): The second family of agent tools, whatever the model knows.
//! - `features.multi_agent_v2.tool_namespace` (string; `"collaboration"`): Their namespace.
//! - `features.multi_agent_v2.max_concurrent_threads_per_session` (integer): Replaces `agents.max_threads`.
//! - `features.multi_agent_v2.non_code_mode_only` (boolean; false): Whether they are closed to scripts.
//! - `features.multi_agent_v2.hide_spawn_agent_metadata` (boolean; true): Whether `spawn_agent` leaves out `model`.
//! - `features.enable_fanout` (boolean; false): CSV jobs.
//! - `agents.max_depth` (integer; 1): The depth that gets no agent tools. The root is at 0.
//! - `agents.max_threads` (integer; 6): Agents and job workers at once under one root.
//! - `agents.max_spawns` (integer; 256): Agents ever started under one root, without job workers.
//! - `limits.max_job_file_bytes` (integer; 16 MiB): A CSV job's input, and one row's instruction.
//! - `limits.max_job_rows` (integer; 10000): Its rows.
//! - `limits.max_job_columns` (integer; 1000): Its columns.
//! - `limits.max_job_result_bytes` (integer; 64 KiB): One row's result.

use std::num::{NonZeroU64, NonZeroUsize};

use toolyard::Feature;
use toolyard::agents::{Agents, ENABLE_FANOUT, MULTI_AGENT, MULTI_AGENT_V2};

use super::context::{Context, Parts};
use crate::error::ConfigError;

pub(super) const FEATURES: &[Feature] = &[MULTI_AGENT, MULTI_AGENT_V2, ENABLE_FANOUT];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let keys = &mut *context.keys;
    let mut agents = Agents::new();
    if let Some(depth) = keys.take("agents.max_depth")? {
        agents = agents.max_depth(depth);
    }
    if let Some(threads) = keys.take::<NonZeroUsize>("agents.max_threads")? {
        agents = agents.max_threads(threads.get());
    }
    if let Some(spawns) = keys.take::<NonZeroUsize>("agents.max_spawns")? {
        agents = agents.max_spawns(spawns.get());
    }
    if let Some(bytes) = keys.take::<NonZeroU64>("limits.max_job_file_bytes")? {
        agents = agents.max_job_file_bytes(bytes.get());
    }
    if let Some(rows) = keys.take::<NonZeroUsize>("limits.max_job_rows")? {
        agents = agents.max_job_rows(rows.get());
    }
    if let Some(columns) = keys.take::<NonZeroUsize>("limits.max_job_columns")? {
        agents = agents.max_job_columns(columns.get());
    }
    if let Some(bytes) = keys.take::<NonZeroUsize>("limits.max_job_result_bytes")? {
        agents = agents.max_job_result_bytes(bytes.get());
    }
    let threads = keys.take::<NonZeroUsize>("features.multi_agent_v2.max_concurrent_threads_per_session")?;
    if let Some(threads) = threads.filter(|_| context.features.enabled(MULTI_AGENT_V2)) {
        agents = agents.max_threads(threads.get());
    }
    if let Some(namespace) = keys.take::<String>("features.multi_agent_v2.tool_namespace")? {
        agents = agents.v2_namespace(namespace);
    }
    if let Some(model_only) = keys.take("features.multi_agent_v2.non_code_mode_only")? {
        agents = agents.v2_model_only(model_only);
    }
    if let Some(hide) = keys.take("features.multi_agent_v2.hide_spawn_agent_metadata")? {
        agents = agents.v2_hide_models(hide);
    }
    parts.defaults = parts.defaults.agents(agents);
    Ok(parts)
}
