//! Fits a prompt and a host's settings to what one model at one server takes, for all three APIs.

mod choice;
mod concessions;
mod drafter;
mod schema;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolyard_extension_api::{Carried, History, Json, Prompt};

pub(crate) use choice::{Choice, Named};
pub(crate) use schema::Format;
pub(crate) use settings::{Settings, Thinking};

pub(crate) use self::drafter::Drafter;
use crate::quirks::{Cache, Quirks};
use crate::{WireApi, extra_body};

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
