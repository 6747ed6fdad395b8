use std::fmt;
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, stream};
use toolyard_extension_api::{
    Completion, ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, Origin, Prices,
    Prompt, ProviderInfo, ToolChoice, ToolShapes, async_trait, telemetry,
};
use toolyard_lowering::{Lowering, Rules};

use crate::api::{Api, Request};
use crate::apis::select;
use crate::blame::blame;
use crate::draft::{Draft, Drafter};
use crate::endpoint::Endpoint;
use crate::sampling::ReasoningSummary;
use crate::transport::Transport;
use crate::window::Window;
use crate::{Provider, ProviderError, WireApi, held, reader};

/// One model at one [`Provider`]. Clones share their connections.
///
/// # Errors
///
/// Servers give one cause many statuses and codes, so the message counts too, also inside a gateway's wrapping.
///
/// | Kind | Cause | Then |
/// |---|---|---|
/// | `Unreachable` | No connection | Retried; for at most 0.5 s if the server has never answered |
/// | `RateLimit`, `Server` | 429; 408, 409 and 500 upward | Retried |
/// | `BrokenStream` | Silence, or an end before the response is complete | Retried |
/// | `ContextOverflow` | Its code, 413, or a message that the input is over a limit of tokens or length | Compaction |
/// | `InvalidImage` | An image is refused, by policy too | Notes replace all images so far |
/// | `StaleReasoning` | Earlier reasoning is refused | It is left out: from the block that the server names, or else all |
/// | `UnmetSchema` | An answer misses its schema | Asked once more |
/// | `PolicyBlock` | A code or message about the provider's policy. Up to 2,000 characters of its reason are shown | Final. The response's calls are cancelled |
/// | `Quota` | 402, or a code or message about credit or a spending limit, also under 429 | Final |
/// | `Authentication` | 401, 403, or a code or message about the key | Final |
/// | `InvalidRequest` | Any other refusal, or a 429 for a request that alone is over the rate limit | Final, unless it has a plainer form. If it names a search's hit, that tool leaves the results |
/// | `InvalidResponse` | No response of this API, or one that is malformed or too large | Final |
///
/// # Retries
///
/// The client retries until a response opens. After that the turn loop does, because it knows which calls have
/// started. Both wait from 0.2 s, doubling to 8 s, and the client adds jitter. Both obey a wait in `Retry-After`,
/// `retry-after-ms` or the message, and give up at once if it is over 120 s. `x-should-retry` can forbid a retry,
/// or allow one of an `InvalidRequest`.
///
/// # Tool choice
///
/// What a server cannot enforce, the model is told in a last message that is not kept, so it may still answer in
/// words.
///
/// | Server | `None` | `Required` | `Tool` | `Only` |
/// |---|---|---|---|---|
/// | OpenAI | enforced | enforced | enforced | enforced, by `allowed_tools` |
/// | Most others | enforced | enforced | enforced | in words |
/// | llama.cpp, LM Studio | enforced | enforced | some call is required, the name is in words | in words |
/// | Claude models that always think | enforced | in words | in words | in words |
/// | Ollama | in words | in words | in words | in words |
///
/// - DeepSeek, and Claude on a budget, cannot be forced while they think, so thinking is off for that response.
/// - Claude binds its thinking to every earlier word, so the thinking of a response to such a message is not kept.
/// - OpenAI's own search, its hits and hosted tools can be named only in words.
/// - Forcing a tool that the request does not offer, such as a deferred one before its search, is an error.
///
/// # Output schemas
///
/// OpenAI, Anthropic and a provider with `native_tools` get the schema as the answer's format, together with the
/// tools. On OpenAI's APIs it is strict if it qualifies.
///
/// On other servers a format rules out calls, so while tools are on offer the schema goes in words after the
/// instructions. With `ToolChoice::None` they get the format too, and no tools. The agent checks their answers, and
/// asks again in that way for one that misses.
///
/// A schema that the server cannot enforce always goes in words: a pattern with look-around, on OpenAI a root that
/// is not a plain object, and some more on Messages.
///
/// # Asking for the window
///
/// Once a response has opened, the client asks for the window, for at most two seconds. The thread goes by the
/// answer from then on, unless you have set a window. A server that does not answer changes nothing.
///
/// | Server | Is asked at | How often |
/// |---|---|---|
/// | Anthropic | `/v1/models/NAME` | Once |
/// | OpenRouter, vLLM | `/v1/models` | Once |
/// | llama.cpp | `/props` | Once |
/// | Ollama | `/api/ps` | For each response |
/// | LM Studio | `/api/v1/models` | For each response |
///
/// Ollama's window is often 4,096 tokens, and it drops the oldest messages of a longer request without an error. So
/// at Ollama and LM Studio, a response counts as an overflow if its request was over the window, or if the reported
/// input fills the window or falls far short of the text or of its growth. None of its calls run, and the thread
/// compacts and asks again. A window under 16,384 tokens gets a warning.
#[derive(Clone)]
pub struct Client {
    model: ModelInfo,
    provider: ProviderInfo,
    pub(crate) drafter: Drafter,
    lowering: Lowering,
    api: Arc<dyn Api>,
    transport: Arc<Transport>,
    window: Option<Arc<Window>>,
    settings: Arc<Provider>,
    credentials: Arc<[String]>,
    over_chat: Arc<OnceLock<Result<Client, ProviderError>>>,
}

impl Client {
    pub(crate) fn new(provider: &Provider, model: ModelInfo) -> Result<Self, ProviderError> {
        let api = select(provider, &model);
        let endpoint = Endpoint::new(provider, &*api)?;
        let rules = match provider.wire_api {
            WireApi::Responses => Rules::Responses,
            WireApi::Chat => Rules::Chat,
            WireApi::Messages => Rules::Messages,
        };
        let info = provider.info_for(&model);
        Ok(Self {
            lowering: Lowering::new(&info, &model)
                .rules(rules)
                .tool_references(
                    provider.info.tool_shapes == ToolShapes::Native && model.native_tools != Some(false),
                )
                .short_call_ids(provider.short_call_ids.unwrap_or(provider.quirks.short_call_ids)),
            drafter: Drafter::new(provider, &model)?,
            window: Window::new(provider, &endpoint, &model).map(Arc::new),
            model,
            provider: info,
            settings: Arc::new(provider.clone()),
            credentials: endpoint.credentials.as_slice().into(),
            over_chat: Arc::default(),
            api: api.into(),
            transport: Arc::new(Transport::new(endpoint, provider.limits)),
        })
    }

    /// Fails if the server cannot be reached or refuses the key. It asks no model, and so costs nothing.
    pub async fn check(&self) -> Result<(), ModelError> {
        self.transport.check().await
    }

    /// Whether its server is on this machine.
    pub fn is_local(&self) -> bool {
        self.transport.is_local()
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

    fn secrets(&self) -> Vec<String> {
        self.credentials.to_vec()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let asked = &self.drafter.sampling;
        telemetry::note_sampling(
            asked.max_output_tokens,
            asked.temperature,
            asked.reasoning_effort.as_deref(),
        );
        let over_chat = self.over_chat(prompt);
        let client = over_chat.as_ref().unwrap_or(self);
        client.drafter.negotiate(prompt, &client.model, &client.lowering, |draft| client.send(draft)).await
    }
}

impl Client {
    /// The client for a request that is only for an answer, at a server that enforces its schema on no other API.
    fn over_chat(&self, prompt: &Prompt) -> Option<Self> {
        let quirks = self.transport.recognised().unwrap_or(self.settings.quirks);
        let is_for_answer = prompt.output_schema.is_some()
            && (prompt.tools.is_empty() || prompt.tool_choice == ToolChoice::None);
        if !is_for_answer || !quirks.formats_only_on_chat || self.settings.wire_api == WireApi::Chat {
            return None;
        }
        let make = || Self::new(&Provider::clone(&self.settings).wire_api(WireApi::Chat), self.model.clone());
        // These settings made this client, so only a key that has since been unset can fail.
        let mut client = self.over_chat.get_or_init(make).clone().ok()?;
        client.drafter.sampling = self.drafter.sampling.clone();
        Some(client)
    }

    async fn send(&self, draft: Arc<Draft>) -> Result<ModelStream, ModelError> {
        let plain = (!draft.quirks.tool_references).then(|| self.lowering.clone().tool_references(false));
        let lowered = plain.as_ref().unwrap_or(&self.lowering).lower(&draft.prompt);
        if let Some(error) = lowered.error() {
            return Err(ModelError::new(ModelErrorKind::InvalidRequest, &*error.message));
        }
        let request = Request { model: &self.model, draft: &draft, lowered: &lowered };
        let body = self.api.body(&request).map_err(|error| {
            ModelError::new(ModelErrorKind::InvalidRequest, format!("cannot write the request: {error}"))
        })?;
        let response = self.transport.open(body).await.map_err(|error| blame(error, &lowered))?;
        let mut events =
            reader::read(response, self.api.decoder(), lowered.lifter(), Arc::clone(&self.transport));
        if self.model.refuses_late {
            events = held::until_completed(events);
        }
        if let Some(window) = &self.window {
            events = window.watch(events, &lowered).await;
        }
        if let Some(prices) = self.model.prices.clone() {
            events = events.map_ok(move |event| priced(event, &prices)).boxed();
        }
        let diagnostics = stream::iter(lowered.diagnostics().to_vec()).map(ModelEvent::Diagnostic).map(Ok);
        let origin = ModelEvent::Origin(Origin::new(&self.provider.id, &self.model.name));
        Ok(stream::iter([Ok(origin)]).chain(diagnostics).chain(events).boxed())
    }
}

/// A cost that the server states wins.
fn priced(mut event: ModelEvent, prices: &Prices) -> ModelEvent {
    if let ModelEvent::Completed(Completion { usage: Some(usage), .. }) = &mut event {
        usage.cost = usage.cost.or_else(|| Some(prices.cost(usage)));
    }
    event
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

impl Provider {
    /// A client for one model, with [what is known of it](Self::model). Reads the key and checks the settings, but
    /// sends nothing.
    pub fn client(&self, model: impl Into<ModelInfo>) -> Result<Client, ProviderError> {
        Client::new(self, self.model(model))
    }
}

impl Client {
    /// Sets the sampling temperature. By default the server chooses. A model that takes none gets none.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.drafter.sampling.temperature = Some(temperature);
        self
    }

    /// Sets how hard the model thinks: a level such as `none`, `low` or `high`, or a number of tokens.
    /// It is translated to the model's [`ReasoningForm`](toolyard_extension_api::ReasoningForm), if that is known.
    ///
    /// | Form | A level | A number | `none` |
    /// |---|---|---|---|
    /// | unknown | As given | A budget on Messages, else as given | Off |
    /// | `none` | Left out | Left out | Left out |
    /// | `effort`, `adaptive` | As given | `low` to 4,096, `medium` to 10,000, then `high` | Off |
    /// | `always_adaptive` | As given | The same | `low` |
    /// | `budget_or_adaptive` | As given | A budget | Off |
    /// | `budget` | A budget: 1,024, 4,096, 10,000, 16,000, 24,000 or 32,000 | A budget | Off |
    ///
    /// Only Messages has budgets. Claude gets `low` for `minimal`, and Claude 4.6 `high` for `xhigh`.
    #[must_use]
    pub fn reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        self.drafter.sampling.reasoning_effort = Some(effort.into());
        self
    }

    /// Sets how much of its reasoning the model shows. By default a model that is known to think is asked for
    /// [`ReasoningSummary::Auto`].
    ///
    /// That default holds on Responses and Messages. Asking never turns thinking on.
    #[must_use]
    pub fn reasoning_summary(mut self, summary: ReasoningSummary) -> Self {
        self.drafter.sampling.reasoning_summary = Some(summary);
        self
    }

    /// Limits the tokens of one response, reasoning included.
    #[must_use]
    pub fn max_output_tokens(mut self, tokens: u64) -> Self {
        self.drafter.sampling.max_output_tokens = Some(tokens);
        self
    }
}
