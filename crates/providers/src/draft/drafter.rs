//! Makes the draft of each request, and another when the server refuses an optional field.

use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use serde_json::{Map, Value};
use toolyard_base::lock;
use toolyard_extension_api::{
    Diagnostic, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, Prompt, ResponseItem,
};
use toolyard_lowering::Lowering;

use super::choice::{self, Choice};
use super::{Draft, concessions, schema, settings};
use crate::quirks::{Cache, Choices, Quirks, Schemas};
use crate::sampling::{ReasoningSummary, Sampling};
use crate::{Provider, ProviderError, WireApi, extra_body};

/// Makes the drafts of one client.
#[derive(Clone)]
pub(crate) struct Drafter {
    pub(crate) sampling: Sampling,
    api: WireApi,
    extra_body: Map<String, Value>,
    /// The provider's, less what the server has refused so far.
    quirks: Arc<Mutex<Quirks>>,
}

impl Drafter {
    pub(crate) fn new(provider: &Provider, model: &ModelInfo) -> Result<Self, ProviderError> {
        extra_body::check(&provider.extra_body)
            .map_err(|problem| ProviderError::Invalid { provider: provider.info.id.clone(), problem })?;
        let mut quirks = provider.quirks;
        if provider.info().enforces_schema_with_tools {
            quirks.schemas = Schemas::WithTools;
        }
        if quirks.cache == Cache::KeyAndBreakpoint {
            // The generation that thinks unasked refuses tools on Chat Completions while it does.
            quirks.thinks_with_tools = !model.thinks_unasked;
            if !model.supports_cache_breakpoints || model.use_responses_lite {
                quirks.cache = Cache::Key;
            }
        }
        if provider.wire_api == WireApi::Messages {
            quirks.choices = quirks.choices.min(Choices::Named);
        }
        Ok(Self {
            sampling: Sampling::default(),
            api: provider.wire_api,
            extra_body: provider.extra_body.clone(),
            quirks: Arc::new(Mutex::new(quirks)),
        })
    }

    /// Sends a draft, and a plainer one for as long as the server refuses something that a request can do without.
    pub(crate) async fn negotiate<F: Future<Output = Result<ModelStream, ModelError>>>(
        &self,
        prompt: &Prompt,
        model: &ModelInfo,
        lowering: &Lowering,
        send: impl Fn(Arc<Draft>) -> F,
    ) -> Result<ModelStream, ModelError> {
        let known = || lock(&self.quirks);
        let mut quirks = *known();
        loop {
            let draft = self.draft(prompt, model, lowering, quirks);
            let draft = Arc::new(draft.map_err(|why| ModelError::new(ModelErrorKind::InvalidRequest, why))?);
            match send(Arc::clone(&draft)).await {
                Ok(events) => {
                    concessions::remember(&mut known(), quirks);
                    return Ok(self.shown(events, &draft));
                }
                Err(error) => quirks = concessions::after(error, &draft)?,
            }
        }
    }

    fn draft(
        &self,
        prompt: &Prompt,
        model: &ModelInfo,
        lowering: &Lowering,
        quirks: Quirks,
    ) -> Result<Draft, String> {
        extra_body::check(&prompt.extra_body)?;
        let mut prompt = prompt.clone();
        let format = schema::fit(&mut prompt, self.api, quirks.schemas);
        let (choice, words) = choice::fit(&prompt, model, lowering, quirks.choices)?;
        let drops_reasoning = words.is_some() && model.binds_reasoning;
        prompt.input.extend(words.map(ResponseItem::developer));
        let context = settings::Context {
            model,
            api: self.api,
            quirks,
            has_tools: !prompt.tools.is_empty(),
            forces_call: matches!(choice, Choice::Required | Choice::Tool(_)),
        };
        Ok(Draft {
            settings: context.fit(&self.sampling)?,
            prompt,
            format,
            choice,
            quirks,
            api: self.api,
            provider_body: self.extra_body.clone(),
            drops_reasoning,
        })
    }

    /// The events with the draft's warnings after the origin, and without the reasoning that is not wanted.
    fn shown(&self, events: ModelStream, draft: &Draft) -> ModelStream {
        let hides_text = self.sampling.reasoning_summary == Some(ReasoningSummary::None);
        let (drops_items, mut warnings) = (draft.drops_reasoning, draft.settings.warnings.clone());
        if !hides_text && !drops_items && warnings.is_empty() {
            return events;
        }
        let events = events.flat_map(move |event| {
            let unwanted = match &event {
                Ok(ModelEvent::ReasoningDelta(_)) => hides_text,
                Ok(ModelEvent::Item(ResponseItem::Reasoning(_))) => drops_items,
                _ => false,
            };
            let warnings = std::mem::take(&mut warnings).into_iter().map(Diagnostic::warning);
            stream::iter(
                (!unwanted).then_some(event).into_iter().chain(warnings.map(ModelEvent::Diagnostic).map(Ok)),
            )
        });
        events.boxed()
    }
}
