//! The model's name and what it can do.

use toml::Table;
use toolyard::providers::Provider;
use toolyard::{ModelInfo, TruncationPolicy};

use super::Keys;
use crate::failure::Failure;

/// The catalog, under `[model_info]`, under the chosen model's `[models."name"]`, under the top-level keys. The name
/// may be empty.
pub(crate) fn take(keys: &mut Keys, provider: &Provider) -> Result<ModelInfo, Failure> {
    let name: String = keys.take("model")?.unwrap_or_default();
    let mut fields = checked_fields(keys, &["model_info"])?;
    for model in keys.tables_in("models") {
        let own = checked_fields(keys, &["models", &model])?;
        if model == name {
            fields.extend(own);
        }
    }
    let mut given: ModelInfo =
        fields.clone().try_into().map_err(|error| keys.invalid(&["model_info"], error.message()))?;

    given.name = name;
    given.context_window = keys.take("model_context_window")?.or(given.context_window);
    given.auto_compact_token_limit =
        keys.take("model_auto_compact_token_limit")?.or(given.auto_compact_token_limit);
    if let Some(scope) = keys.take("model_auto_compact_token_limit_scope")? {
        given.auto_compact_token_limit_scope = scope;
    }
    if let Some(tokens) = keys.take("tool_output_token_limit")? {
        given.truncation_policy = TruncationPolicy::Tokens(tokens);
    }

    // These have no value for "not set", so the catalog takes a default that was written out for a gap.
    let mut info = provider.model(given.clone());
    if fields.contains_key("input_modalities") {
        info.input_modalities = given.input_modalities;
    }
    if fields.contains_key("binds_reasoning") {
        info.binds_reasoning = given.binds_reasoning;
    }
    if fields.contains_key("supports_cache_breakpoints") {
        info.supports_cache_breakpoints = given.supports_cache_breakpoints;
    }
    Ok(info)
}

/// Each table is checked on its own, so that a message names the one at fault.
fn checked_fields(keys: &mut Keys, key: &[&str]) -> Result<Table, Failure> {
    let fields: Table = keys.take_at(key)?.unwrap_or_default();
    keys.parse::<ModelInfo>(key, fields.clone().into())?;
    Ok(fields)
}
