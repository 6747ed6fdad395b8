//! Which models answer, and the settings of each request.

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use toolyard::providers::{Client, Fallback, ProviderError, ReasoningSummary};
use toolyard::{Limits, ModelClient, ModelInfo, ProviderInfo};

use super::model::Models;
use super::provider::{Configured, Endpoint, Providers};
use super::{Keys, set};
use crate::failure::Failure;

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
    pub(crate) fn take(keys: &mut Keys, limits: &Limits) -> Result<Self, Failure> {
        let (providers, models) = (Providers::take(keys, limits)?, Models::take(keys)?);
        let id: String = keys.take("model_provider")?.unwrap_or_else(|| DEFAULT_PROVIDER.into());
        let first = providers.get(keys, &id, "model_provider")?;
        let model = models.chosen(keys, &first.provider)?;
        let mut fallbacks = Vec::new();
        for next in keys.take::<Vec<FallbackKeys>>("fallback_models")?.unwrap_or_default() {
            let at = providers.get(keys, next.provider.as_ref().unwrap_or(&id), "fallback_models")?;
            let model = models.other(keys, next.model, &at.provider)?;
            fallbacks.push((at, model));
        }
        let temperature: Option<f64> = keys.take("temperature")?;
        if temperature.is_some_and(|value| !value.is_finite() || value < 0.0) {
            return Err(keys.invalid(&["temperature"], "expected a number from 0 up"));
        }
        Ok(Self {
            first: (first, model),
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

    /// Reads the keys. `file` is where the user can name a model.
    pub(crate) fn client(&self, file: &Path) -> Result<Arc<dyn ModelClient>, Failure> {
        if self.model().name.trim().is_empty() {
            let file = file.display();
            return Err(Failure::Usage(format!(
                "no model is chosen: pass --model NAME, or set `model` in {file}"
            )));
        }
        let first = self.client_of(&self.first)?;
        if self.fallbacks.is_empty() {
            return Ok(Arc::new(first));
        }
        let add = |chain: Fallback, next| self.client_of(next).map(|next| chain.or(next));
        Ok(Arc::new(self.fallbacks.iter().try_fold(Fallback::new(first), add)?))
    }

    fn client_of(&self, (at, model): &(Configured, ModelInfo)) -> Result<Client, Failure> {
        let mut client = at.provider.client(model.clone()).map_err(|error| {
            Failure::Usage(match (&error, &at.key_instructions) {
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
fn take_effort(keys: &mut Keys) -> Result<Option<String>, Failure> {
    const KEY: &str = "model_reasoning_effort";
    match keys.take(KEY)? {
        Some(toml::Value::Integer(tokens @ 0..)) => Ok(Some(tokens.to_string())),
        level => level.map(|level| keys.parse(&[KEY], level)).transpose(),
    }
}
