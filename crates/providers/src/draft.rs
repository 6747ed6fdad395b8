//! Fits a prompt and a host's settings to what one model at one server takes, for all three APIs.

mod choice;
mod concessions;
mod schema;
mod settings;

use std::sync::{Arc, Mutex, PoisonError};

use futures::{StreamExt, stream};
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use toolyard_extension_api::{
    Carried, Diagnostic, History, Json, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream,
    Prompt, ResponseItem,
};
use toolyard_lowering::Lowering;

pub(crate) use choice::{Choice, Named};
pub(crate) use schema::Format;
pub(crate) use settings::{Settings, Thinking};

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

/// All that one request says. Each API has only to spell it.
pub(crate) struct Draft {
    /// With words in place of what the server cannot enforce. Its schema and choice are in `format` and `choice`.
    pub(crate) prompt: Prompt,
    pub(crate) format: Option<Format>,
    pub(crate) choice: Choice,
    pub(crate) settings: Settings,
    pub(crate) quirks: Quirks,
    api: WireApi,
    provider_body: Map<String, Value>,
    /// Reasoning that is bound to words which no later request repeats would be refused there.
    drops_reasoning: bool,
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
        let known = || self.quirks.lock().unwrap_or_else(PoisonError::into_inner);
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

impl Draft {
    /// Whether the instructions end in a `prompt_cache_breakpoint`, so that all threads share their prefix.
    pub(crate) fn marks_instructions(&self) -> bool {
        self.quirks.cache == Cache::KeyAndBreakpoint && self.instructions().is_some()
    }

    pub(crate) fn instructions(&self) -> Option<&str> {
        self.prompt.instructions.as_deref().filter(|text| !text.trim().is_empty())
    }

    /// The small fields of a body: an API's own that are not null, the cache's, and over them the host's.
    ///
    /// `exact` is the field that has the answer's schema, whose order and digits the host's own leave as they are.
    pub(crate) fn fields<const N: usize>(
        &self,
        own: [(&str, Value); N],
        exact: (&str, Option<Json>),
    ) -> Fields {
        let (exact_name, exact) = (exact.0, exact.1.unwrap_or_default());
        let key = || json!(self.prompt.cache_key);
        let routed = self.quirks.cache == Cache::Session;
        let keyed = match self.api {
            WireApi::Responses => true,
            WireApi::Chat => matches!(self.quirks.cache, Cache::Key | Cache::KeyAndBreakpoint),
            WireApi::Messages => false,
        };
        // A Messages request has used up its markers.
        let marked = routed && self.api != WireApi::Messages;
        let shared = [
            ("temperature", json!(self.settings.temperature)),
            ("prompt_cache_key", keyed.then(key).into()),
            ("session_id", routed.then(key).into()),
            ("cache_control", marked.then(|| json!({"type": "ephemeral"})).into()),
        ];
        let mut fields = object(own.into_iter().chain(shared).chain([(exact_name, exact.to_value())]));
        extra_body::merge(&mut fields, &self.provider_body);
        extra_body::merge(&mut fields, &self.prompt.extra_body);
        let restored = |(name, value): (String, Value)| {
            let json = (name == exact_name).then(|| exact.edited_as(&value)).flatten();
            (name, json.unwrap_or_else(|| value.into()))
        };
        fields.into_iter().map(restored).collect()
    }

    /// Takes up what was written of `settled`, unless that was under other instructions or quirks.
    pub(crate) fn carry<T: Default + Send + 'static, R>(
        &self,
        settled: &History,
        work: impl FnOnce(&mut Carried<T>) -> R,
    ) -> R {
        settled.carry(&(), |kept: &mut Carried<(Option<Terms>, Carried<T>)>| {
            let (terms, written) = &mut kept.value;
            let now = Some((self.prompt.instructions.clone(), self.quirks));
            if *terms != now {
                (*terms, *written) = (now, Carried::default());
            }
            let result = work(written);
            kept.entries = written.entries;
            result
        })
    }
}

type Terms = (Option<Arc<str>>, Quirks);

pub(crate) type Fields = BTreeMap<String, Json>;

/// The fields that are not null.
fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Map<String, Value> {
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value)).collect()
}

/// An object of the fields that are not null, or null if there are none.
pub(crate) fn group<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Some(object(fields)).filter(|object| !object.is_empty()).into()
}
