//! `hooks.json` and `[hooks]`.
//!
//! # Keys
//!
//! - `hooks` (table): Command hooks, after those of `hooks.json`.
//! - `features.hooks` (boolean; true): Whether command hooks run.
//! - `limits.max_hook_output_bytes` (integer; 16 MiB): A hook's stdout, and its stderr.

use std::num::NonZeroUsize;
use std::path::Path;

use toolyard::ApprovalPolicy;
use toolyard::hooks::{CommandHooks, HOOKS, HooksError};

use crate::error::ConfigError;
use crate::keys::Keys;

/// Hooks that do not see the variables in `secrets`.
pub(crate) fn take(
    keys: &mut Keys,
    home: &Path,
    approval: ApprovalPolicy,
    secrets: impl IntoIterator<Item = String>,
) -> Result<CommandHooks, ConfigError> {
    let mut hooks = CommandHooks::new().approval_policy(approval).withhold_variables(secrets);
    if let Some(bytes) = keys.take::<NonZeroUsize>("limits.max_hook_output_bytes")? {
        hooks = hooks.max_output_bytes(bytes.get());
    }
    let events: Option<serde_json::Value> = keys.take("hooks")?;
    // With the feature off, a damaged file is nobody's problem.
    if keys.feature(HOOKS)? == Some(false) {
        return Ok(hooks);
    }
    let usage = |error: HooksError| ConfigError::new(error.to_string());
    let file = home.join("hooks.json");
    // Only a file that is surely absent is passed over: a broken link must not switch guards off.
    if !file.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
        hooks = hooks.file(file).map_err(usage)?;
    }
    if let Some(events) = events {
        let origin = format!("{} or `-c`", keys.file().display());
        hooks = hooks.events(&events, &origin).map_err(usage)?;
    }
    hooks.warnings().iter().for_each(|warning| keys.warn(warning));
    Ok(hooks)
}
