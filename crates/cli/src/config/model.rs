//! The model's name and what it can do.

use toml::Table;
use toolyard::{ModelInfo, TruncationPolicy};

use super::Keys;
use crate::failure::Failure;

/// `[model_info]`, under the chosen model's `[models."name"]`, under the top-level keys. The name may be empty.
pub(crate) fn take(keys: &mut Keys) -> Result<ModelInfo, Failure> {
    let name: String = keys.take("model")?.unwrap_or_default();
    let mut fields = checked_fields(keys, &["model_info"])?;
    for model in keys.tables_in("models") {
        let own = checked_fields(keys, &["models", &model])?;
        if model == name {
            fields.extend(own);
        }
    }
    let mut info: ModelInfo =
        fields.try_into().map_err(|error| keys.invalid(&["model_info"], error.message()))?;

    info.name = name;
    info.context_window = keys.take("model_context_window")?.or(info.context_window);
    info.auto_compact_token_limit =
        keys.take("model_auto_compact_token_limit")?.or(info.auto_compact_token_limit);
    if let Some(scope) = keys.take("model_auto_compact_token_limit_scope")? {
        info.auto_compact_token_limit_scope = scope;
    }
    if let Some(tokens) = keys.take("tool_output_token_limit")? {
        info.truncation_policy = TruncationPolicy::Tokens(tokens);
    }
    Ok(info)
}

/// Each table is checked on its own, so that a message names the one at fault.
fn checked_fields(keys: &mut Keys, key: &[&str]) -> Result<Table, Failure> {
    let fields: Table = keys.take_at(key)?.unwrap_or_default();
    keys.parse::<ModelInfo>(key, fields.clone().into())?;
    Ok(fields)
}
