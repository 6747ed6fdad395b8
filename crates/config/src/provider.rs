//! The built-in providers, and `[model_providers.<id>]`.
//!
//! # Keys
//!
//! - `model_providers.ID.base_url` (string; required): Such as `http://127.0.0.1:8080/v1`.
//! - `model_providers.ID.wire_api` (string; `"responses"`): Or `"chat"` or `"messages"`.
//! - `model_providers.ID.env_key` (string): The variable that holds the key.
//! - `model_providers.ID.env_key_instructions` (string): What to show if it is unset.
//! - `model_providers.ID.max_tools` (integer; 128 for `"chat"`): Tools in a request; more are deferred. 0 is no
//!   cap.
//! - `model_providers.ID.native_tools` (boolean; false): Whether Responses takes namespaces, freeform tools and
//!   search, or Messages takes hits by reference.
//! - `model_providers.ID.http_headers` (table): Headers for each request.
//! - `model_providers.ID.env_http_headers` (table): Headers, and the variables that hold them.
//! - `model_providers.ID.query_params` (table): Query parameters.
//! - `model_providers.ID.extra_body` (table): Further fields of each body.
//! - `model_providers.ID.request_max_retries` (integer; 4): Retries before a response opens.
//! - `model_providers.ID.stream_max_retries` (integer; 5): Retries of a broken stream.
//! - `model_providers.ID.stream_idle_timeout_ms` (integer; 300000): Time without content; by default an hour while
//!   pings come.
//! - `model_providers.ID.name` (string): A label, with no effect.
//! - `limits.max_event_bytes` (integer; 32 MiB): One event of a model's stream.
//! - `limits.max_response_bytes` (integer; 64 MiB): One whole response.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;
use toml::Value;
use toolyard::Limits;
use toolyard::providers::Provider;

use crate::error::ConfigError;
use crate::keys::{Keys, set};
use crate::limits::millis;

#[derive(Clone, Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct ProviderKeys {
    /// A label for the file's reader.
    #[serde(rename = "name")]
    _name: Option<String>,
    base_url: Option<String>,
    /// Judged for the providers in use only, so that one file can serve builds with different APIs.
    wire_api: Option<Value>,
    native_tools: Option<bool>,
    /// 0 lifts the cap, since TOML has no null.
    max_tools: Option<usize>,
    env_key: Option<String>,
    env_key_instructions: Option<String>,
    query_params: BTreeMap<String, String>,
    http_headers: BTreeMap<String, String>,
    env_http_headers: BTreeMap<String, String>,
    extra_body: serde_json::Map<String, serde_json::Value>,
    request_max_retries: Option<u32>,
    stream_max_retries: Option<u32>,
    stream_idle_timeout_ms: Option<NonZeroU64>,
}

/// Where a provider is, for an extension that calls another of its APIs.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) id: String,
    /// `None` for a built-in provider at its own address.
    pub(crate) base_url: Option<String>,
    pub(crate) env_key: Option<String>,
}

/// One provider as it is configured, before any key has been read.
pub(crate) struct Configured {
    pub(crate) provider: Provider,
    pub(crate) endpoint: Endpoint,
    pub(crate) key_instructions: Option<String>,
}

pub(crate) struct Providers {
    tables: BTreeMap<String, ProviderKeys>,
    max_event_bytes: Option<NonZeroUsize>,
    max_response_bytes: Option<NonZeroUsize>,
    max_argument_bytes: usize,
}

impl Providers {
    pub(crate) fn take(keys: &mut Keys, limits: &Limits) -> Result<Self, ConfigError> {
        Ok(Self {
            tables: keys.take("model_providers")?.unwrap_or_default(),
            max_event_bytes: keys.take("limits.max_event_bytes")?,
            max_response_bytes: keys.take("limits.max_response_bytes")?,
            max_argument_bytes: limits.max_argument_bytes,
        })
    }

    /// The variables that hold the keys of all providers, in use or not.
    pub(crate) fn key_variables(&self) -> Vec<String> {
        let configured = self
            .tables
            .values()
            .flat_map(|table| table.env_key.iter().chain(table.env_http_headers.values()));
        Provider::built_in_key_variables().map(String::from).chain(configured.cloned()).collect()
    }

    /// The headers and query parameters of all providers that hold keys.
    pub(crate) fn written_keys(&self) -> Vec<String> {
        let named =
            self.tables.values().flat_map(|table| table.http_headers.iter().chain(&table.query_params));
        named
            .filter(|(name, value)| toolyard::tools::looks_secret(name, value))
            .map(|(_, value)| value.clone())
            .collect()
    }

    /// `named_by` is the key that gave the id.
    pub(crate) fn get(&self, keys: &mut Keys, id: &str, named_by: &str) -> Result<Configured, ConfigError> {
        let built_in = Provider::built_in_with_id(id);
        let Some(mut table) = self.tables.get(id).cloned().or(built_in.as_ref().map(|_| <_>::default()))
        else {
            let built_in = Provider::built_in().map(|provider| provider.info().id);
            let built_in: BTreeSet<_> = built_in.filter(|id| !self.tables.contains_key(id)).collect();
            let known = built_in.iter().chain(self.tables.keys()).cloned().collect::<Vec<_>>().join(", ");
            let problem =
                format!("there is no provider `{id}`; add [model_providers.{id}], or choose from: {known}");
            return Err(keys.invalid(&[named_by], &problem));
        };
        let mut provider = match (built_in, &table.base_url) {
            (Some(provider), url) => set(provider, url.as_ref(), Provider::base_url),
            (None, Some(url)) => Provider::new(id, url),
            (None, None) => {
                let problem =
                    "it is missing; give the server's address, such as \"http://127.0.0.1:8080/v1\"";
                return Err(keys.invalid(&["model_providers", id, "base_url"], problem));
            }
        };
        if let Some(api) = table.wire_api.take() {
            provider = provider.wire_api(keys.parse(&["model_providers", id, "wire_api"], api)?);
        }
        provider = set(provider, self.max_event_bytes.map(NonZeroUsize::get), Provider::max_event_bytes);
        provider =
            set(provider, self.max_response_bytes.map(NonZeroUsize::get), Provider::max_response_bytes);
        let env_key = table.env_key.clone().or_else(|| provider.key_variables().into_iter().next());
        Ok(Configured {
            endpoint: Endpoint { id: id.to_owned(), base_url: table.base_url.take(), env_key },
            key_instructions: table.env_key_instructions.take(),
            provider: table.apply(provider.max_argument_bytes(self.max_argument_bytes)),
        })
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
        provider = self.extra_body.into_iter().fold(provider, |p, (field, value)| p.extra_body(field, value));
        provider =
            self.query_params.into_iter().fold(provider, |p, (name, value)| p.query_param(name, value));
        provider = self.http_headers.into_iter().fold(provider, |p, (name, value)| p.header(name, value));
        self.env_http_headers.into_iter().fold(provider, |p, (name, variable)| p.env_header(name, variable))
    }
}
