//! Which models answer, and the settings of each request.
//!
//! # Keys
//!
//! - `model_provider` (string; `"openai"`): A built-in provider, or an id in `[model_providers]`.
//! - `fallback_models[].model` (string): Who answers when the model cannot, in order.
//! - `fallback_models[].provider` (string; `model_provider`): Its provider.
//! - `temperature` (number; the server's): The sampling temperature.
//! - `model_reasoning_effort` (string; the server's): How hard the model thinks.
//! - `model_reasoning_summary` (string; `"auto"` if it thinks): Or `"concise"`, `"detailed"` or `"none"`: how much
//!   reasoning it shows.
//! - `max_output_tokens` (integer; the server's): The longest response.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use toolyard::providers::{Client, Fallback, ProviderError, ReasoningSummary};
use toolyard::{
    Limits, ModelClient, ModelError, ModelErrorKind, ModelInfo, ModelStream, Prompt, ProviderInfo,
    async_trait,
};

use crate::error::ConfigError;
use crate::keys::{Keys, set};
use crate::model::Models;
use crate::provider::{Configured, Endpoint, Providers};

const DEFAULT_PROVIDER: &str = "openai";

#[derive(Deserialize)]
#[serde(expecting = "a table such as { provider = \"groq\", model = \"NAME\" }")]
struct FallbackKeys {
    provider: Option<String>,
    model: String,
}

/// The chosen models, before any key has been read.
pub(crate) struct Choice {
    first: (Configured, ModelInfo),
    /// Whether the user has chosen the provider.
    pub(crate) names_provider: bool,
    models: Models,
    /// Where the user can name a model.
    file: PathBuf,
    fallbacks: Vec<(Configured, ModelInfo)>,
    /// The variables that hold the keys of all providers, chosen or not.
    pub(crate) key_variables: Vec<String>,
    /// The keys that stand in the configuration itself, likewise.
    pub(crate) written_keys: Vec<String>,
    temperature: Option<f64>,
    reasoning_effort: Option<String>,
    reasoning_summary: Option<ReasoningSummary>,
    max_output_tokens: Option<NonZeroU64>,
}

impl Choice {
    pub(crate) fn take(keys: &mut Keys, limits: &Limits, is_gateway: bool) -> Result<Self, ConfigError> {
        let (providers, models) = (Providers::take(keys, limits)?, Models::take(keys, is_gateway)?);
        let named: Option<String> = keys.take("model_provider")?;
        let id = named.clone().unwrap_or_else(|| DEFAULT_PROVIDER.into());
        let first = providers.get(keys, &id, "model_provider")?;
        let model = models.chosen(keys, &first.provider)?;
        let mut fallbacks = Vec::new();
        for next in keys.take::<Vec<FallbackKeys>>("fallback_models")?.unwrap_or_default() {
            let at = providers.get(keys, next.provider.as_ref().unwrap_or(&id), "fallback_models")?;
            let model = models.other(next.model, &at.provider)?;
            fallbacks.push((at, model));
        }
        let temperature: Option<f64> = keys.take("temperature")?;
        if temperature.is_some_and(|value| !value.is_finite() || value < 0.0) {
            return Err(keys.invalid(&["temperature"], "expected a number from 0 up"));
        }
        Ok(Self {
            first: (first, model),
            names_provider: named.is_some(),
            models,
            file: keys.file().to_owned(),
            fallbacks,
            key_variables: providers.key_variables(),
            written_keys: providers.written_keys(),
            temperature,
            reasoning_effort: take_effort(keys)?,
            reasoning_summary: keys.take("model_reasoning_summary")?,
            max_output_tokens: keys.take("max_output_tokens")?,
        })
    }

    pub(crate) fn model(&self) -> &ModelInfo {
        &self.first.1
    }

    pub(crate) fn provider(&self) -> ProviderInfo {
        self.first.0.provider.info_for(self.model())
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.first.0.endpoint
    }

    /// Reads the keys.
    pub(crate) fn client(&self) -> Result<Arc<dyn ModelClient>, ConfigError> {
        self.chain_from(self.model(), None)
    }

    /// What is left out is as configured.
    pub(crate) fn client_with(
        &self,
        name: Option<&str>,
        effort: Option<&str>,
    ) -> Result<Arc<dyn ModelClient>, ConfigError> {
        match name.filter(|name| *name != self.model().name) {
            Some(other) => {
                self.chain_from(&self.models.other(other.to_owned(), &self.first.0.provider)?, effort)
            }
            None => self.chain_from(self.model(), effort),
        }
    }

    /// Those of the model and of each fallback, by the model's name.
    pub(crate) fn each_client(&self) -> impl Iterator<Item = (&str, Result<Client, ConfigError>)> {
        [&self.first]
            .into_iter()
            .chain(&self.fallbacks)
            .map(|(at, model)| (&*model.name, self.client_of(at, model)))
    }

    /// One that has the model's facts, for planning, and gives no answer.
    pub(crate) fn absent(&self) -> Arc<dyn ModelClient> {
        Arc::new(Absent { model: self.model().clone(), provider: self.provider() })
    }

    fn chain_from(
        &self,
        model: &ModelInfo,
        effort: Option<&str>,
    ) -> Result<Arc<dyn ModelClient>, ConfigError> {
        if model.name.trim().is_empty() {
            let file = self.file.display();
            return Err(ConfigError::new(format!(
                "no model is chosen: pass --model NAME, or set `model` in {file}"
            )));
        }
        let first = set(self.client_of(&self.first.0, model)?, effort, Client::reasoning_effort);
        if self.fallbacks.is_empty() {
            return Ok(Arc::new(first));
        }
        let add = |chain: Fallback, (at, model): &(Configured, ModelInfo)| {
            self.client_of(at, model).map(|next| chain.or(next))
        };
        Ok(Arc::new(self.fallbacks.iter().try_fold(Fallback::new(first), add)?))
    }

    fn client_of(&self, at: &Configured, model: &ModelInfo) -> Result<Client, ConfigError> {
        let mut client = at.provider.client(model.clone()).map_err(|error| {
            ConfigError::new(match (&error, &at.key_instructions) {
                (ProviderError::MissingKey { .. }, Some(instructions)) => format!("{error}. {instructions}"),
                _ => error.to_string(),
            })
        })?;
        client = set(client, self.temperature, Client::temperature);
        client = set(client, self.reasoning_effort.as_ref(), Client::reasoning_effort);
        client = set(client, self.reasoning_summary, Client::reasoning_summary);
        Ok(set(client, self.max_output_tokens.map(NonZeroU64::get), Client::max_output_tokens))
    }
}

/// A level, or a number of tokens with or without quotes.
fn take_effort(keys: &mut Keys) -> Result<Option<String>, ConfigError> {
    const KEY: &str = "model_reasoning_effort";
    match keys.take(KEY)? {
        Some(toml::Value::Integer(tokens @ 0..)) => Ok(Some(tokens.to_string())),
        level => level.map(|level| keys.parse(&[KEY], level)).transpose(),
    }
}

struct Absent {
    model: ModelInfo,
    provider: ProviderInfo,
}

#[async_trait]
impl ModelClient for Absent {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, _prompt: &Prompt) -> Result<ModelStream, ModelError> {
        Err(ModelError::new(ModelErrorKind::InvalidRequest, "this command has no model; use `toolyard run`"))
    }
}
