//! # Keys
//!
//! - `features.code_mode` (boolean; false): Scripts, beside the tools.
//! - `features.code_mode_only` (boolean; false): Scripts, in place of the tools that they can call.
//! - `features.code_mode.excluded_tool_namespaces` (list): Namespaces that are closed to scripts.
//! - `features.code_mode.direct_only_tool_namespaces` (list): The same, and listed even if deferred.
//! - `features.code_mode.in_process` (boolean; false): Whether scripts run without worker processes.
//! - `limits.max_cells` (integer; 16): Scripts running in a turn.
//! - `limits.max_script_memory_bytes` (integer; 256 MiB): One script's memory.
//! - `limits.max_script_cpu_ms` (integer; 30000): Its running time, without waits.
//! - `limits.max_script_calls` (integer; 10000): Its calls and searches.
//! - `limits.max_script_output_bytes` (integer; 16 MiB): What it prints.

use std::num::NonZeroUsize;

use toolyard::code_mode::CodeMode;
use toolyard::{Feature, direct_only_namespaces};

use super::context::{Context, Parts};
use crate::error::ConfigError;
use crate::limits::millis;

pub(super) const FEATURES: &[Feature] = &[Feature::CODE_MODE, Feature::CODE_MODE_ONLY];

type Setter = fn(CodeMode, usize) -> CodeMode;

const LIMITS: [(&str, Setter); 4] = [
    ("limits.max_script_memory_bytes", CodeMode::max_memory_bytes),
    ("limits.max_script_calls", CodeMode::max_nested_calls),
    ("limits.max_script_output_bytes", CodeMode::max_output_bytes),
    ("limits.max_cells", CodeMode::max_cells),
];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let keys = &mut *context.keys;
    let mut code_mode = CodeMode::new();
    if keys.take("features.code_mode.in_process")? != Some(true) {
        #[cfg(unix)]
        {
            code_mode = context.config.workers.clone().into_iter().fold(code_mode, CodeMode::workers);
        }
    }
    for (key, set) in LIMITS {
        if let Some(limit) = keys.take::<NonZeroUsize>(key)? {
            code_mode = set(code_mode, limit.get());
        }
    }
    if let Some(ms) = keys.take("limits.max_script_cpu_ms")? {
        code_mode = code_mode.max_cpu_time(millis(ms));
    }
    if let Some(names) = keys.take::<Vec<String>>("features.code_mode.excluded_tool_namespaces")? {
        code_mode = code_mode.exclude_namespaces(names);
    }
    if let Some(names) = keys.take::<Vec<String>>("features.code_mode.direct_only_tool_namespaces")? {
        parts.agent = parts.agent.policy(direct_only_namespaces(names));
    }
    parts.defaults = parts.defaults.code_mode(code_mode);
    Ok(parts)
}
