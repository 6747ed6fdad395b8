use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, stream};
use toolyard_extension_api::{
    ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, Origin, Prompt,
    ProviderInfo, ResponseItem, async_trait,
};
use toolyard_lowering::{Lowered, Lowering, Rules};

use crate::api::{self, Api, Request};
use crate::draft::{Draft, Drafter};
use crate::endpoint::Endpoint;
use crate::transport::Transport;
use crate::{Provider, ProviderError, WireApi, reader};

/// One model at one [`Provider`]. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    model: ModelInfo,
    provider: ProviderInfo,
    pub(crate) drafter: Drafter,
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
        let info = provider.info_for(&model);
        Ok(Self {
            lowering: Lowering::new(&info, &model)
                .rules(rules)
                .short_call_ids(provider.short_call_ids.unwrap_or(provider.quirks.short_call_ids)),
            drafter: Drafter::new(provider, &model)?,
            model,
            provider: info,
            api: api.into(),
            transport: Arc::new(transport),
        })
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
        self.drafter.negotiate(prompt, &self.model, &self.lowering, |draft| self.send(draft)).await
    }
}

impl Client {
    async fn send(&self, draft: Arc<Draft>) -> Result<ModelStream, ModelError> {
        let lowered = self.lowering.lower(&draft.prompt);
        if let Some(error) = lowered.error() {
            return Err(ModelError::new(ModelErrorKind::InvalidRequest, &*error.message));
        }
        let request = Request { model: &self.model, draft: &draft, lowered: &lowered };
        let body = self.api.body(&request).map_err(|error| {
            ModelError::new(ModelErrorKind::InvalidRequest, format!("cannot write the request: {error}"))
        })?;
        let response =
            self.transport.open(body.into()).await.map_err(|error| name_the_tool(error, &lowered))?;
        let events =
            reader::read(response, self.api.decoder(), lowered.lifter(), Arc::clone(&self.transport));
        let diagnostics = stream::iter(lowered.diagnostics().to_vec()).map(ModelEvent::Diagnostic).map(Ok);
        let origin = ModelEvent::Origin(Origin::new(&self.provider.id, &self.model.name));
        Ok(stream::iter([Ok(origin)]).chain(diagnostics).chain(events).boxed())
    }
}

/// Servers point at a tool that they refuse by its place in the wire list, which the host never sees.
fn name_the_tool(error: ModelError, lowered: &Lowered<'_>) -> ModelError {
    let message = error.to_string();
    let named = message.split("tools").skip(1).find_map(|rest| {
        let digits = rest.strip_prefix(['.', '['])?.split(|c: char| !c.is_ascii_digit()).next()?;
        let place: usize = digits.parse().ok()?;
        let names = lowered.tools().get(place)?.tool_names();
        let mut lifter = lowered.lifter();
        let declared = names.into_iter().filter_map(|name| {
            Some(format!("`{}`", lifter.lift_item(ResponseItem::function_call("", name, "")).tool_name()?))
        });
        Some(format!("tool {place} is {}", declared.collect::<Vec<_>>().join(", ")))
    });
    match named.filter(|_| error.kind() == ModelErrorKind::InvalidRequest) {
        Some(named) => ModelError::new(error.kind(), format!("{message}; {named}")),
        None => error,
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("model", &self.model.name)
            .field("provider", &self.provider)
            .field("sampling", &self.drafter.sampling)
            .finish_non_exhaustive()
    }
}
