//! What each model can do: the catalog, under `[model_info]`, under `[models."name"]`, under the top-level keys.
//!
//! # Keys
//!
//! - `model` (string): The model's name. Only commands that run turns need it.
//! - `models.NAME` (table): The keys of `[model_info]`, over it, for one model.
//! - `model_context_window` (integer): `context_window`, over `[model_info]` and `[models]`.
//! - `model_auto_compact_token_limit` (integer): Likewise.
//! - `model_auto_compact_token_limit_scope` (string): Likewise.
//! - `tool_output_token_limit` (integer): `truncation_policy` in tokens, likewise.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use toml::Table;
use toolyard::providers::Provider;
use toolyard::{ModelInfo, TruncationPolicy};

use crate::error::ConfigError;
use crate::keys::Keys;

pub(crate) struct Models {
    common: Table,
    by_name: BTreeMap<String, Table>,
    output_limit: Option<TruncationPolicy>,
}

impl Models {
    pub(crate) fn take(keys: &mut Keys, is_gateway: bool) -> Result<Self, ConfigError> {
        let mut common = checked_fields(keys, &["model_info"])?;
        if is_gateway {
            // Its client has a model of its own, so the catalog's choice for the configured one does not count.
            common.entry("file_tools").or_insert(true.into());
        }
        let mut by_name = BTreeMap::new();
        for name in keys.tables_in("models") {
            let fields = checked_fields(keys, &["models", &name])?;
            by_name.insert(name, fields);
        }
        let output_limit =
            keys.take("tool_output_token_limit")?.map(NonZeroUsize::get).map(TruncationPolicy::Tokens);
        Ok(Self { common, by_name, output_limit })
    }

    /// The model that `model` names. The name may be empty.
    pub(crate) fn chosen(&self, keys: &mut Keys, provider: &Provider) -> Result<ModelInfo, ConfigError> {
        let name = keys.take("model")?.unwrap_or_default();
        let (mut given, fields) = self.given(name)?;
        given.context_window = keys.take("model_context_window")?.or(given.context_window);
        given.auto_compact_token_limit =
            keys.take("model_auto_compact_token_limit")?.or(given.auto_compact_token_limit);
        if let Some(scope) = keys.take("model_auto_compact_token_limit_scope")? {
            given.auto_compact_token_limit_scope = scope;
        }
        Ok(completed(given, &fields, provider))
    }

    pub(crate) fn other(&self, name: String, provider: &Provider) -> Result<ModelInfo, ConfigError> {
        self.given(name).map(|(given, fields)| completed(given, &fields, provider))
    }

    fn given(&self, name: String) -> Result<(ModelInfo, Table), ConfigError> {
        let mut fields = self.common.clone();
        fields.extend(self.by_name.get(&name).cloned().unwrap_or_default());
        let mut given: ModelInfo = fields.clone().try_into().map_err(|error: toml::de::Error| {
            ConfigError::new(format!("correct `model_info`: {}", error.message()))
        })?;
        given.name = name;
        given.truncation_policy = self.output_limit.unwrap_or(given.truncation_policy);
        Ok((given, fields))
    }
}

fn completed(given: ModelInfo, fields: &Table, provider: &Provider) -> ModelInfo {
    let mut info = provider.model(given.clone());
    // These have no value for "not set", so the catalog takes a default that was written out for a gap.
    if fields.contains_key("input_modalities") {
        info.input_modalities = given.input_modalities;
    }
    for (key, flag, given) in [
        ("thinks_unasked", &mut info.thinks_unasked, given.thinks_unasked),
        ("refuses_late", &mut info.refuses_late, given.refuses_late),
        ("binds_reasoning", &mut info.binds_reasoning, given.binds_reasoning),
        ("reserves_namespaces", &mut info.reserves_namespaces, given.reserves_namespaces),
        (
            "supports_cache_breakpoints",
            &mut info.supports_cache_breakpoints,
            given.supports_cache_breakpoints,
        ),
    ] {
        if fields.contains_key(key) {
            *flag = given;
        }
    }
    info
}

/// Each table is checked on its own, so that a message names the one at fault.
fn checked_fields(keys: &mut Keys, key: &[&str]) -> Result<Table, ConfigError> {
    let fields: Table = keys.take_at(key)?.unwrap_or_default();
    keys.parse::<ModelInfo>(key, fields.clone().into())?;
    Ok(fields)
}
