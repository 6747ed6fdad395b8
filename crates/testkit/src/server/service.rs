//! From an HTTP request to its answer: the rules, the window, the cache, and then the script.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use toolyard_base::lock;
use toolyard_extension_api::{
    History, ModelError, ModelErrorKind, ModelEvent, Prompt, ResponseItem, TokenUsage, ToolList,
};

use super::api::{Answer, Api, Incoming};
use super::cache::{Cache, Lookup};
use super::field::{Checked, Field};
use super::images::Images;
use super::model::Model;
use super::options::{Options, Quirk};
use super::segment::{self, BYTES_PER_TOKEN, Place, Segment};
use super::{content, flatten};
use crate::Request;
use crate::loopback::{self, Response, Step};
use crate::player::Player;
use crate::reply::{Beat, Refusal};
use crate::request::{Http, Reading};

pub(super) struct Service {
    api: Box<dyn Api>,
    player: Arc<Player>,
    images: Images,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) options: Options,
    /// The path of each GET.
    pub(super) lookups: Vec<String>,
    cache: Cache,
    /// The models that have answered.
    loaded: BTreeSet<String>,
    responses: usize,
}

impl Service {
    pub(super) fn new(api: Box<dyn Api>, player: Arc<Player>) -> Self {
        Self { api, player, images: Images::default(), state: Mutex::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn respond(&self, http: &loopback::Request) -> Response {
        let response = match http.method() {
            "GET" => self.list(http.path()),
            _ => self
                .answer(http)
                .map(|steps| steps.into_iter().fold(Response::event_stream(), Response::step)),
        };
        response.unwrap_or_else(|Refusal { status, error }| {
            let response = Response::json(status, &self.api.error(&error));
            let Some(wait) = error.retry_after().map(|wait| wait.as_millis()) else { return response };
            // The standard header has whole seconds. Clients of the OpenAI APIs read the exact one first.
            response.header("retry-after", wait.div_ceil(1000)).header("retry-after-ms", wait)
        })
    }

    fn list(&self, path: &str) -> Result<Response, Refusal> {
        let mut state = self.state();
        state.lookups.push(path.into());
        let listing =
            state.options.listing(path, |name, window| self.api.listed(name, window), &state.loaded);
        listing.map(|listing| Response::json(200, &listing)).ok_or_else(|| self.not_served("GET", path))
    }

    fn not_served(&self, method: &str, path: &str) -> Refusal {
        let message =
            format!("the scripted server serves `POST /v1{}`, not `{method} {path}`", self.api.path());
        Refusal { status: 404, ..Refusal::invalid(message) }
    }

    fn answer(&self, http: &loopback::Request) -> Result<Vec<Step>, Refusal> {
        if http.method() != "POST" || http.path().strip_prefix("/v1") != Some(self.api.path()) {
            return Err(self.refuse(None, self.not_served(http.method(), http.path())));
        }
        let not_json =
            |error| self.refuse(None, Refusal::invalid(format!("the request is not JSON: {error}")));
        let body: Arc<Value> = serde_json::from_slice(http.body()).map_err(not_json)?;
        let name = body["model"].as_str().unwrap_or_default();
        let incoming = Incoming {
            http,
            body: Field::root(&body, self.api.is_anthropic()),
            name,
            model: Model::named(name),
            segments: segment::split(&body),
            options: self.state().options.clone(),
        };
        let (reading, lookup) = self.measure(&incoming);
        let (prompt, verdict) = match self.api.read(&incoming) {
            Ok(prompt) => {
                let verdict = self.check(&incoming, &prompt).map_err(Refusal::invalid);
                (prompt, verdict.and_then(|()| self.fits(&incoming, reading.tokens)))
            }
            Err(fault) => (Prompt::new(History::new(), ToolList::default()), Err(Refusal::invalid(fault))),
        };
        let headers = http.headers().map(|(name, value)| (name.into(), value.into())).collect();
        let text = String::from_utf8_lossy(http.body()).into();
        let seen =
            Http { headers, body: Arc::clone(&body), text, flags_failure: self.api.is_anthropic(), reading };
        let request = Request::new(prompt, Some(seen));
        verdict.map_err(|refusal| self.refuse(Some(request.clone()), refusal))?;

        let beats = self.shape(self.player.answer(&request)?, &incoming, request.prompt());
        let usage = scripted_usage(&beats).or_else(|| {
            let mut tokens = TokenUsage::new(reading.tokens, output_tokens(&beats));
            tokens.cached_input_tokens = lookup.read;
            tokens.cache_write_input_tokens = lookup.written;
            incoming.options.measured_usage.then_some(tokens)
        });
        let mut state = self.state();
        state.cache.store(lookup);
        state.loaded.insert(name.into());
        state.responses += 1;
        Ok(self.api.stream(&incoming, Answer { number: state.responses, beats, usage }))
    }

    fn refuse(&self, request: Option<Request>, refusal: Refusal) -> Refusal {
        let body = self.api.error(&refusal.error);
        self.player.refuse(request, body["error"]["message"].as_str().unwrap_or_default());
        refusal
    }

    fn is_claude(&self, request: &Incoming<'_>) -> bool {
        self.api.is_anthropic() || request.model.is_claude()
    }

    fn check(&self, request: &Incoming<'_>, prompt: &Prompt) -> Checked {
        self.api.check(request)?;
        if self.is_claude(request) {
            content::no_blank_messages(&request.body)?;
            content::cache_markers(&request.body)?;
        }
        let schema_beside_tools = prompt.output_schema.is_some() && !prompt.tools.is_empty();
        if schema_beside_tools && request.options.has(Quirk::SchemaRefusedWithTools) {
            return Err("json mode cannot be combined with tool/function calling".into());
        }
        self.images.check(request, self.is_claude(request))
    }

    fn fits(&self, request: &Incoming<'_>, tokens: u64) -> Result<(), Refusal> {
        match request.options.windows.get(request.name) {
            Some(&window) if tokens > window && !request.options.has(Quirk::DropsOldMessages) => {
                let error =
                    ModelError::new(ModelErrorKind::ContextOverflow, self.api.overflow(tokens, window));
                Err(Refusal { status: 400, error })
            }
            _ => Ok(()),
        }
    }

    fn measure(&self, request: &Incoming<'_>) -> (Reading, Lookup) {
        let window = request.options.windows.get(request.name);
        let window = window.filter(|_| request.options.has(Quirk::DropsOldMessages));
        let (kept, dropped) = newest_that_fit(&request.segments, window.copied().unwrap_or(u64::MAX));
        let lookup = self.state().cache.look_up(request, &kept, self.is_claude(request));
        let tokens = kept.iter().map(|segment| segment.tokens).sum();
        (Reading { tokens, cached: lookup.read, dropped }, lookup)
    }

    /// The script's beats, as this server could send them.
    fn shape(&self, mut beats: Vec<Beat>, request: &Incoming<'_>, prompt: &Prompt) -> Vec<Beat> {
        if prompt.output_schema.is_some() && request.options.has(Quirk::SchemaRulesOutCalls) {
            beats.retain(|beat| match beat {
                Beat::Event(ModelEvent::Item(item)) => item.call_kind().is_none(),
                other => !matches!(other, Beat::Event(ModelEvent::ArgumentDelta(_))),
            });
            if !beats
                .iter()
                .any(|beat| matches!(beat, Beat::Event(ModelEvent::Item(ResponseItem::Message(_)))))
            {
                let made_up = Beat::Event(ModelEvent::Item(ResponseItem::assistant("{}")));
                beats.insert(beats.len().saturating_sub(1), made_up);
            }
        }
        let beats = flatten::fit(beats, &prompt.tools);
        if self.api.only_functions() { beats.into_iter().map(flatten::as_function).collect() } else { beats }
    }
}

/// What is left once the oldest messages have gone, and how many went. The host's and the last always stay.
fn newest_that_fit<'s, 'a>(segments: &'s [Segment<'a>], window: u64) -> (Vec<&'s Segment<'a>>, usize) {
    let item = |segment: &Segment<'_>| match segment.place {
        Place::Item(index, _) if !segment.is_system() => Some(index),
        _ => None,
    };
    let last = segments.last().and_then(item);
    let mut tokens: u64 = segments.iter().map(|segment| segment.tokens).sum();
    let (mut kept, mut dropped) = (Vec::new(), BTreeSet::new());
    for segment in segments {
        match item(segment) {
            Some(index) if dropped.contains(&index) || (tokens > window && Some(index) != last) => {
                dropped.insert(index);
                tokens -= segment.tokens;
            }
            _ => kept.push(segment),
        }
    }
    (kept, dropped.len())
}

fn scripted_usage(beats: &[Beat]) -> Option<TokenUsage> {
    let Some(Beat::Event(ModelEvent::Completed(completion))) = beats.last() else { return None };
    completion.usage
}

fn output_tokens(beats: &[Beat]) -> u64 {
    let items = beats.iter().filter_map(|beat| match beat {
        Beat::Event(ModelEvent::Item(item)) => serde_json::to_string(item).ok(),
        _ => None,
    });
    items.map(|json| json.len() as u64).sum::<u64>().div_ceil(BYTES_PER_TOKEN)
}
