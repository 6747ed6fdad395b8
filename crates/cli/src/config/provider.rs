//! `model_provider`, `[model_providers.<id>]`, and the settings of each request.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toml::Value;
use toolyard::providers::{Client, Provider, ProviderError};
use toolyard::{ModelClient, ModelInfo};

use super::Keys;
use super::limits::millis;
use crate::failure::Failure;

const DEFAULT: &str = "openai";

fn built_in() -> BTreeMap<String, Provider> {
    [Provider::openai(), Provider::anthropic(), Provider::ollama(), Provider::llama_cpp()]
        .into_iter()
        .map(|provider| (provider.info().id, provider))
        .collect()
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct ProviderKeys {
    /// A label for the file's reader.
    #[serde(rename = "name")]
    _name: Option<String>,
    base_url: Option<String>,
    /// Judged for the chosen provider only, so that one file can serve builds with different APIs.
    wire_api: Option<Value>,
    native_tools: Option<bool>,
    /// 0 lifts the cap, since TOML has no null.
    max_tools: Option<usize>,
    env_key: Option<String>,
    env_key_instructions: Option<String>,
    query_params: BTreeMap<String, String>,
    http_headers: BTreeMap<String, String>,
    env_http_headers: BTreeMap<String, String>,
    request_max_retries: Option<u32>,
    stream_max_retries: Option<u32>,
    stream_idle_timeout_ms: Option<NonZeroU64>,
}

/// Where the chosen provider is, for an extension that calls another of its APIs.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) id: String,
    /// `None` for a built-in provider at its own address.
    pub(crate) base_url: Option<String>,
    pub(crate) env_key: Option<String>,
}

/// The chosen provider, before any key has been read.
pub(crate) struct Choice {
    provider: Provider,
    pub(crate) endpoint: Endpoint,
    /// The variables that hold the keys of all providers, chosen or not.
    pub(crate) key_variables: Vec<String>,
    key_instructions: Option<String>,
    temperature: Option<f64>,
    reasoning_effort: Option<String>,
    max_output_tokens: Option<NonZeroU64>,
}

impl Choice {
    pub(crate) fn take(keys: &mut Keys) -> Result<Self, Failure> {
        let id: String = keys.take("model_provider")?.unwrap_or_else(|| DEFAULT.into());
        let mut tables: BTreeMap<String, ProviderKeys> = keys.take("model_providers")?.unwrap_or_default();
        let mut built_in = built_in();
        if !tables.contains_key(&id) && !built_in.contains_key(&id) {
            built_in.retain(|id, _| !tables.contains_key(id));
            let known = built_in.into_keys().chain(tables.into_keys()).collect::<Vec<_>>().join(", ");
            let problem =
                format!("there is no provider `{id}`; add [model_providers.{id}], or choose from: {known}");
            return Err(keys.invalid(&["model_provider"], &problem));
        }

        let configured =
            tables.values().flat_map(|table| table.env_key.iter().chain(table.env_http_headers.values()));
        let key_variables =
            built_in.values().flat_map(Provider::key_variables).chain(configured.cloned()).collect();

        let mut table = tables.remove(&id).unwrap_or_default();
        let env_key = table.env_key.clone().or_else(|| built_in.get(&id)?.key_variables().into_iter().next());
        let endpoint = Endpoint { id: id.clone(), base_url: table.base_url.clone(), env_key };
        let mut provider = match (built_in.remove(&id), table.base_url.take()) {
            (Some(provider), url) => set(provider, url, Provider::base_url),
            (None, Some(url)) => Provider::new(&id, url),
            (None, None) => {
                let problem =
                    "it is missing; give the server's address, such as \"http://127.0.0.1:8080/v1\"";
                return Err(keys.invalid(&["model_providers", &id, "base_url"], problem));
            }
        };
        if let Some(api) = table.wire_api.take() {
            provider = provider.wire_api(keys.parse(&["model_providers", &id, "wire_api"], api)?);
        }
        let max_event_bytes = keys.take("limits.max_event_bytes")?.map(NonZeroUsize::get);
        provider = set(provider, max_event_bytes, Provider::max_event_bytes);

        let temperature: Option<f64> = keys.take("temperature")?;
        if temperature.is_some_and(|value| !value.is_finite() || value < 0.0) {
            return Err(keys.invalid(&["temperature"], "expected a number from 0 up"));
        }
        Ok(Self {
            key_instructions: table.env_key_instructions.take(),
            provider: table.apply(provider),
            endpoint,
            key_variables,
            temperature,
            reasoning_effort: keys.take("model_reasoning_effort")?,
            max_output_tokens: keys.take("max_output_tokens")?,
        })
    }

    pub(crate) fn provider(&self) -> &Provider {
        &self.provider
    }

    /// Reads the key. `file` is where the user can name a model.
    pub(crate) fn client(self, model: ModelInfo, file: &Path) -> Result<Arc<dyn ModelClient>, Failure> {
        if model.name.trim().is_empty() {
            let file = file.display();
            return Err(Failure::Usage(format!(
                "no model is chosen: pass --model NAME, or set `model` in {file}"
            )));
        }
        let mut client = self.provider.client(model).map_err(|error| {
            Failure::Usage(match (&error, self.key_instructions) {
                (ProviderError::MissingKey { .. }, Some(instructions)) => format!("{error}. {instructions}"),
                _ => error.to_string(),
            })
        })?;
        client = set(client, self.temperature, Client::temperature);
        client = set(client, self.reasoning_effort, Client::reasoning_effort);
        client = set(client, self.max_output_tokens.map(NonZeroU64::get), Client::max_output_tokens);
        Ok(Arc::new(client))
    }
}

impl ProviderKeys {
    fn apply(self, mut provider: Provider) -> Provider {
        provider = set(provider, self.native_tools, Provider::native_tools);
        provider = set(provider, self.max_tools.map(|cap| (cap > 0).then_some(cap)), Provider::max_tools);
        provider = set(provider, self.env_key, Provider::env_key);
        provider = set(provider, self.request_max_retries, Provider::request_max_retries);
        provider = set(provider, self.stream_max_retries, Provider::stream_max_retries);
        provider = set(provider, self.stream_idle_timeout_ms.map(millis), Provider::stream_idle_timeout);
        provider =
            self.query_params.into_iter().fold(provider, |p, (name, value)| p.query_param(name, value));
        provider = self.http_headers.into_iter().fold(provider, |p, (name, value)| p.header(name, value));
        self.env_http_headers.into_iter().fold(provider, |p, (name, variable)| p.env_header(name, variable))
    }
}

/// Calls a builder's setter if there is a value for it.
fn set<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}
