use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use toolyard_extension_api::{
    CancellationToken, CustomToolCall, Json, ModelError, ModelErrorKind, ModelEvent, OpaqueItem,
    ResponseItem, StopReason, TokenUsage, ToolName, ToolSearchCall,
};

use crate::Request;

/// What a scripted model does in answer to one request. Join parts with [`Self::and`], or collect them.
///
/// A call without an [`id`](Self::id) gets `call_1`, `call_2` and so on, by its place among the script's calls.
///
/// ```
/// use toolyard_testkit::{Reply, json};
///
/// let reply = Reply::text("Let me look.")
///     .and(Reply::call("clock.curr_time", json!({})).id("time"))
///     .and(Reply::call("find_order", json!({"id": 42})))
///     .usage(120, 30);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Reply {
    pub(crate) parts: Vec<Part>,
    pub(crate) stop: Option<StopReason>,
    pub(crate) usage: Option<TokenUsage>,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) repeats: bool,
    pub(crate) announces_calls: bool,
}

#[derive(Clone)]
pub(crate) enum Part {
    Call { item: ResponseItem, named: bool, piece: Option<usize> },
    Computed(Arc<dyn Fn(&Request) -> Reply + Send + Sync>),
    Beat(Beat),
}

/// One moment of a response, for a transport to act out.
#[derive(Clone)]
pub(crate) enum Beat {
    Event(ModelEvent),
    Pause(Pause),
    Error(ModelError),
    RawStop(String),
    Cut,
}

/// An answer that opens no stream.
#[derive(Clone)]
pub(crate) struct Refusal {
    pub(crate) status: u16,
    pub(crate) error: ModelError,
}

impl Refusal {
    pub(crate) fn invalid(message: String) -> Self {
        Self { status: 400, error: ModelError::new(ModelErrorKind::InvalidRequest, message) }
    }
}

pub(crate) fn usual_status(kind: ModelErrorKind) -> u16 {
    use ModelErrorKind as Kind;
    match kind {
        Kind::Authentication => 401,
        Kind::PolicyBlock => 403,
        Kind::RateLimit | Kind::Quota => 429,
        Kind::ContextOverflow | Kind::InvalidImage | Kind::StaleReasoning | Kind::InvalidRequest => 400,
        _ => 500,
    }
}

impl Reply {
    /// A message, streamed word by word.
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        let words = text.split_inclusive(' ').map(|word| Self::event(ModelEvent::TextDelta(word.into())));
        words.collect::<Self>().and(Self::item(ResponseItem::assistant(text)))
    }

    /// A call of the function `tool` or `namespace.tool`.
    pub fn call(tool: impl Into<ToolName>, arguments: Value) -> Self {
        Self::raw_call(tool, Json::from(arguments).text())
    }

    /// A call of a function whose arguments are exactly this text, which need not be JSON.
    pub fn raw_call(tool: impl Into<ToolName>, arguments: impl Into<String>) -> Self {
        Self::of_call(ResponseItem::function_call("", tool, arguments))
    }

    /// A call of a freeform tool.
    pub fn custom_call(tool: impl Into<ToolName>, input: impl Into<String>) -> Self {
        let tool = tool.into();
        let mut call = CustomToolCall::new("", tool.name(), input);
        call.namespace = tool.namespace().map(str::to_owned);
        Self::of_call(ResponseItem::CustomToolCall(call))
    }

    /// A search for deferred tools. `arguments` has a `query` and perhaps a `limit`.
    pub fn search(arguments: Value) -> Self {
        Self::of_call(ResponseItem::ToolSearchCall(ToolSearchCall::new("", arguments)))
    }

    /// A reasoning item with this summary, and with opaque content that should come back unchanged.
    pub fn reasoning(summary: impl Into<String>) -> Self {
        let summary = summary.into();
        let fields = Map::from_iter([
            ("summary".into(), json!([{"type": "summary_text", "text": summary}])),
            ("encrypted_content".into(), format!("sealed:{summary}").into()),
        ]);
        Self::event(ModelEvent::ReasoningDelta(summary))
            .and(Self::item(ResponseItem::Reasoning(OpaqueItem::new(fields))))
    }

    /// An item, exactly as it is: it gets no id and no deltas.
    pub fn item(item: ResponseItem) -> Self {
        Self::event(ModelEvent::Item(item))
    }

    /// One event, exactly as it is, such as a delta of an item that never finishes.
    pub fn event(event: ModelEvent) -> Self {
        Self::of(Part::Beat(Beat::Event(event)))
    }

    /// Holds the stream here until the test releases `pause`.
    pub fn pause(pause: &Pause) -> Self {
        Self::of(Part::Beat(Beat::Pause(pause.clone())))
    }

    /// Holds the stream here for ever.
    pub fn hang() -> Self {
        Self::pause(&Pause::new())
    }

    /// Breaks the stream here, as a dropped connection does.
    pub fn cut() -> Self {
        Self::of(Part::Beat(Beat::Cut))
    }

    /// Ends the stream here with an error.
    pub fn error(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self::of(Part::Beat(Beat::Error(ModelError::new(kind, message))))
    }

    /// Refuses the request, so that no stream opens. Over HTTP, the status is the usual one for `kind`.
    pub fn refuse(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        let status = usual_status(kind);
        Self { refusal: Some(Refusal { status, error: ModelError::new(kind, message) }), ..Self::default() }
    }

    /// Refuses the request with this HTTP status. In process, the error's kind is the usual one for it.
    pub fn status(status: u16, message: impl Into<String>) -> Self {
        let kind = match status {
            401 | 403 => ModelErrorKind::Authentication,
            429 => ModelErrorKind::RateLimit,
            408 | 409 | 500.. => ModelErrorKind::Server,
            _ => ModelErrorKind::InvalidRequest,
        };
        Self { refusal: Some(Refusal { status, error: ModelError::new(kind, message) }), ..Self::default() }
    }

    /// A reply that is worked out from the request.
    pub fn from_fn(compute: impl Fn(&Request) -> Self + Send + Sync + 'static) -> Self {
        Self::of(Part::Computed(Arc::new(compute)))
    }

    /// Goes on with `next` in the same response. Where both set a stop reason or usage, `next` wins.
    pub fn and(mut self, next: Self) -> Self {
        self.parts.extend(next.parts);
        Self {
            parts: self.parts,
            stop: next.stop.or(self.stop),
            usage: next.usage.or(self.usage),
            refusal: next.refusal.or(self.refusal),
            repeats: self.repeats || next.repeats,
            announces_calls: self.announces_calls || next.announces_calls,
        }
    }

    /// Sets the id of its last call. An empty or repeated one is sent as it is.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        if let Some(Part::Call { item, named, .. }) = self.last_call() {
            item.set_call_id(id);
            *named = true;
        }
        self
    }

    /// Streams the input of its last call first, in deltas of so many characters.
    pub fn deltas(mut self, characters: usize) -> Self {
        if let Some(Part::Call { piece, .. }) = self.last_call() {
            *piece = Some(characters.max(1));
        }
        self
    }

    /// Reports these input and output tokens. Without this, a response reports no usage.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        self.token_usage(TokenUsage::new(input_tokens, output_tokens))
    }

    /// Reports usage with cached and reasoning tokens too.
    pub fn token_usage(self, usage: TokenUsage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    /// Sets why the response ends.
    pub fn stop(self, stop: StopReason) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// Gives calls as the reason for the stop, even if it holds none. The Responses API has no way to say so.
    pub fn announcing_calls(self) -> Self {
        Self { announces_calls: true, ..self }
    }

    /// Has a scripted server end the response with the API's own word, such as `schema_enforcement_failed`: the
    /// `stop_reason`, the `finish_reason`, or why the response is incomplete. In process, only [`Self::stop`] counts.
    pub fn raw_stop(self, reason: impl Into<String>) -> Self {
        self.and(Self::of(Part::Beat(Beat::RawStop(reason.into()))))
    }

    /// Makes its refusal or error ask for a wait. A refusal over HTTP says so in `Retry-After`.
    pub fn retry_after(mut self, wait: Duration) -> Self {
        let streamed = self.parts.iter_mut().filter_map(|part| match part {
            Part::Beat(Beat::Error(error)) => Some(error),
            _ => None,
        });
        for error in streamed.chain(self.refusal.as_mut().map(|refusal| &mut refusal.error)) {
            *error = error.clone().with_retry_after(wait);
        }
        self
    }

    /// Makes it the answer to every later request too, so that the script never ends.
    pub fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }

    fn of(part: Part) -> Self {
        Self { parts: vec![part], ..Self::default() }
    }

    fn of_call(item: ResponseItem) -> Self {
        Self::of(Part::Call { item, named: false, piece: None })
    }

    fn last_call(&mut self) -> Option<&mut Part> {
        self.parts.iter_mut().rfind(|part| matches!(part, Part::Call { .. }))
    }

    /// The same reply with every computed part worked out.
    pub(crate) fn resolve(mut self, request: &Request) -> Self {
        let parts = std::mem::take(&mut self.parts).into_iter().map(|part| match part {
            Part::Computed(compute) => compute(request).resolve(request),
            part => Self::of(part),
        });
        parts.collect::<Self>().and(self)
    }
}

/// Joins the parts into one response.
impl FromIterator<Self> for Reply {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), Self::and)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("parts", &self.parts.len()).finish_non_exhaustive()
    }
}

/// A place where a stream or a tool waits for the test. Clones share it, and once released it stays open.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Pause {
    /// A pause that holds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until something has arrived at the pause.
    pub async fn reached(&self) {
        self.reached.cancelled().await;
    }

    /// Lets everything go on.
    pub fn release(&self) {
        self.released.cancel();
    }

    /// Arrives at the pause and waits for its release. Call this in a tool or hook of your own.
    pub async fn wait(&self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }
}
