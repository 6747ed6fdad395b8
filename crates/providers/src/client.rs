use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, stream};
use toolyard_extension_api::{
    ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, Prompt, ProviderInfo,
    async_trait,
};
use toolyard_lowering::{Lowering, Rules};

use crate::api::{self, Api, Request, Sampling};
use crate::endpoint::Endpoint;
use crate::transport::Transport;
use crate::{Provider, ProviderError, WireApi, reader};

/// One model at one [`Provider`]. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    model: ModelInfo,
    provider: ProviderInfo,
    sampling: Sampling,
    lowering: Lowering,
    api: Arc<dyn Api>,
    transport: Arc<Transport>,
}

impl Client {
    pub(crate) fn new(provider: &Provider, model: ModelInfo) -> Result<Self, ProviderError> {
        let api = api::select(provider, &model);
        let transport = Transport::new(Endpoint::new(provider, &*api)?, provider.limits);
        let rules = match provider.wire_api {
            WireApi::Responses => Rules::Responses,
            WireApi::Chat => Rules::Chat,
            WireApi::Messages => Rules::Messages,
        };
        Ok(Self {
            lowering: Lowering::new(&provider.info(), &model).rules(rules),
            model,
            provider: provider.info(),
            sampling: Sampling::default(),
            api: api.into(),
            transport: Arc::new(transport),
        })
    }

    /// Sets the sampling temperature. By default the server chooses.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.sampling.temperature = Some(temperature);
        self
    }

    /// Sets how hard the model thinks, in the server's words, such as `low` or `high`.
    #[must_use]
    pub fn reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        self.sampling.reasoning_effort = Some(effort.into());
        self
    }

    /// Limits the tokens of one response, reasoning included.
    #[must_use]
    pub fn max_output_tokens(mut self, tokens: u64) -> Self {
        self.sampling.max_output_tokens = Some(tokens);
        self
    }
}

#[async_trait]
impl ModelClient for Client {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let lowered = self.lowering.lower(prompt);
        let request = Request { model: &self.model, sampling: &self.sampling, prompt, lowered: &lowered };
        let body = self.api.body(&request).map_err(|error| {
            ModelError::new(ModelErrorKind::InvalidRequest, format!("cannot write the request: {error}"))
        })?;
        let response = self.transport.open(body.into()).await?;
        let events =
            reader::read(response, self.api.decoder(), lowered.lifter(), Arc::clone(&self.transport));
        let diagnostics = stream::iter(lowered.diagnostics().to_vec()).map(ModelEvent::Diagnostic).map(Ok);
        Ok(diagnostics.chain(events).boxed())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("model", &self.model.name)
            .field("provider", &self.provider)
            .field("sampling", &self.sampling)
            .finish_non_exhaustive()
    }
}
