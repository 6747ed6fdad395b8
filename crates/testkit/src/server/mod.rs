//! Scripts over loopback HTTP. `flatten` fits calls to the tools on offer, and each API is one
//! module that implements [`Api`].

mod chat;
mod field;
mod flatten;
mod messages;
mod responses;
mod schema;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io};

use serde_json::Value;
use toolyard_extension_api::{History, ModelError, Prompt, ToolList};

use self::field::Checked;
use crate::loopback::{self, Port, Response, Step};
use crate::player::{Player, script_methods};
use crate::reply::{Beat, Refusal};
use crate::request::Http;
use crate::{Reply, Request};

/// One model API, from the server's side.
trait Api: Send + Sync {
    /// The path that it serves, below the base URL.
    fn path(&self) -> &'static str;

    /// Whether every call must be a plain function call.
    fn only_functions(&self) -> bool {
        true
    }

    /// Whether an output says that its call failed.
    fn flags_failure(&self) -> bool {
        false
    }

    /// Reads a request, or says which of the API's rules it breaks.
    fn read(&self, request: &Http) -> Checked<Prompt>;

    /// The body of a refusal.
    fn error(&self, error: &ModelError) -> Value;

    /// The event stream that answers `body`. `number` counts the server's responses, for ids.
    fn stream(&self, number: usize, body: &Value, beats: Vec<Beat>) -> Vec<Step>;
}

fn require_stream(body: &Value) -> Checked {
    if body["stream"] == true {
        Ok(())
    } else {
        Err("the scripted server only streams: send `stream: true`".into())
    }
}

/// A model server on a loopback port that plays a script, for testing a real client or a whole program.
///
/// It records and refuses requests as [`ScriptedModel`](crate::ScriptedModel) does. It also answers 400, with the
/// place and the cause, to a request that breaks its API's rules for names, ids, order, schemas or content.
///
/// It keeps connections alive and has a thread of its own, so a test may block while it serves. Dropping it closes
/// the port and every connection.
///
/// Write calls in their native form. If the request offers `clock__curr_time`, a call of `clock.curr_time` is sent
/// under that name, and likewise for lowered freeform tools and search.
pub struct ScriptedServer {
    player: Arc<Player>,
    port: Port,
}

impl ScriptedServer {
    /// Starts a server of the Responses API, plain and Lite.
    pub fn responses(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::<responses::Responses>::default(), replies)
    }

    /// Starts a server of the Chat Completions API. Reasoning is streamed as `reasoning_content`.
    pub fn chat(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::new(chat::Chat), replies)
    }

    /// Starts a server of the Anthropic Messages API. Reasoning is streamed as signed `thinking` blocks.
    pub fn messages(replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        Self::start(Box::new(messages::Messages), replies)
    }

    /// The base URL to give a client: `http://127.0.0.1:PORT/v1`.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.port.address)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.port.connections()
    }

    script_methods!();

    fn start(api: Box<dyn Api>, replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        let player = Arc::<Player>::default();
        player.extend(replies);
        let service = Service { api, player: Arc::clone(&player), responses: 0.into() };
        Ok(Self { player, port: Port::on_own_thread(Arc::new(move |request| service.respond(request)))? })
    }
}

impl fmt::Debug for ScriptedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut server = f.debug_struct("ScriptedServer");
        server
            .field("address", &self.port.address)
            .field("remaining", &self.remaining())
            .finish_non_exhaustive()
    }
}

struct Service {
    api: Box<dyn Api>,
    player: Arc<Player>,
    responses: AtomicUsize,
}

impl Service {
    fn respond(&self, request: &loopback::Request) -> Response {
        match self.answer(request) {
            Ok(steps) => steps.into_iter().fold(Response::event_stream(), Response::step),
            Err(Refusal { status, error }) => {
                let response = Response::json(status, &self.api.error(&error));
                let Some(wait) = error.retry_after().map(|wait| wait.as_millis()) else { return response };
                // The standard header has whole seconds. Clients of the OpenAI APIs read the exact one first.
                response.header("retry-after", wait.div_ceil(1000)).header("retry-after-ms", wait)
            }
        }
    }

    fn answer(&self, request: &loopback::Request) -> Result<Vec<Step>, Refusal> {
        let target = format!("{} {}", request.method(), request.path());
        let served = format!("POST /v1{}", self.api.path());
        if target != served {
            let message = format!("the scripted server serves `{served}`, not `{target}`");
            return Err(Refusal { status: 404, ..Refusal::invalid(message) });
        }
        let body: Value = serde_json::from_slice(request.body())
            .map_err(|error| Refusal::invalid(format!("the request is not JSON: {error}")))?;
        let headers = request.headers().map(|(name, value)| (name.into(), value.into())).collect();
        let http = Http { headers, body, flags_failure: self.api.flags_failure() };
        let request = match self.api.read(&http) {
            Ok(prompt) => Request::new(prompt, Some(http)),
            Err(fault) => {
                let unread = Prompt::new(History::new(), ToolList::default());
                self.player.record(Request::new(unread, Some(http)));
                return Err(Refusal::invalid(fault));
            }
        };
        let mut beats = flatten::fit(self.player.answer(&request)?, &request.prompt().tools);
        if self.api.only_functions() {
            beats = beats.into_iter().map(flatten::as_function).collect();
        }
        Ok(self.api.stream(self.responses.fetch_add(1, Ordering::Relaxed) + 1, request.body(), beats))
    }
}
