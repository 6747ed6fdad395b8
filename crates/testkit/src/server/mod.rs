//! Scripts over loopback HTTP. `http` moves bytes, `flatten` fits calls to the tools on offer, and each API is one
//! module that implements [`Api`].

mod chat;
mod field;
mod flatten;
mod http;
mod messages;
mod responses;
mod schema;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io, thread};

use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use toolyard_extension_api::{CancellationToken, History, ModelError, Prompt, ToolList};

use self::field::Checked;
use self::http::{Connection, Incoming};
use crate::player::{Player, script_methods};
use crate::reply::{Beat, Refusal};
use crate::request::Http;
use crate::{Pause, Reply, Request};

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
    fn stream(&self, number: usize, body: &Value, beats: Vec<Beat>) -> Vec<Frame>;
}

fn require_stream(body: &Value) -> Checked {
    if body["stream"] == true {
        Ok(())
    } else {
        Err("the scripted server only streams: send `stream: true`".into())
    }
}

/// One step of an event stream.
enum Frame {
    Data(String),
    Pause(Pause),
    Cut,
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
    address: SocketAddr,
    connections: Arc<AtomicUsize>,
    stop: CancellationToken,
    thread: Option<thread::JoinHandle<io::Result<()>>>,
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
        format!("http://{}/v1", self.address)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Acquire)
    }

    script_methods!();

    fn start(api: Box<dyn Api>, replies: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (player, connections, stop) = Default::default();
        let mut server = Self { player, address: listener.local_addr()?, connections, stop, thread: None };
        server.extend(replies);
        let service = Arc::new(Service { api, player: Arc::clone(&server.player), responses: 0.into() });
        let (connections, stop) = (Arc::clone(&server.connections), server.stop.clone());
        let (started, start) = std::sync::mpsc::channel();
        // The runtime is made and dropped on this thread, since dropping one inside a test's runtime panics.
        let serve = move || -> io::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                let listener = TcpListener::from_std(listener)?;
                let _ = started.send(());
                while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
                    let (stream, _) = accepted?;
                    connections.fetch_add(1, Ordering::AcqRel);
                    tokio::spawn(Arc::clone(&service).serve(stream));
                }
                Ok(())
            })
        };
        let thread = thread::Builder::new().name("scripted-server".into()).spawn(serve)?;
        if start.recv().is_err() {
            thread.join().unwrap_or(Ok(()))?;
            return Err(io::Error::other("the scripted server's thread ended before it served"));
        }
        server.thread = Some(thread);
        Ok(server)
    }
}

impl Drop for ScriptedServer {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for ScriptedServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut server = f.debug_struct("ScriptedServer");
        server.field("address", &self.address).field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}

struct Service {
    api: Box<dyn Api>,
    player: Arc<Player>,
    responses: AtomicUsize,
}

impl Service {
    async fn serve(self: Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let mut connection = Connection::new(stream)?;
        loop {
            let incoming = match connection.read().await? {
                Ok(incoming) => incoming,
                // Where the next request starts is unknown, so the connection ends.
                Err(refusal) => return connection.refuse(&refusal, &self.api.error(&refusal.error)).await,
            };
            let last = incoming.asks_to_close();
            match self.answer(incoming) {
                Ok(frames) => connection.stream(frames).await?,
                Err(refusal) => connection.refuse(&refusal, &self.api.error(&refusal.error)).await?,
            }
            if last {
                return Ok(());
            }
        }
    }

    fn answer(&self, Incoming { target, headers, body }: Incoming) -> Result<Vec<Frame>, Refusal> {
        let served = format!("POST /v1{}", self.api.path());
        if target.split('?').next() != Some(&served) {
            let message = format!("the scripted server serves `{served}`, not `{target}`");
            return Err(Refusal { status: 404, ..Refusal::invalid(message) });
        }
        let body: Value = serde_json::from_slice(&body)
            .map_err(|error| Refusal::invalid(format!("the request is not JSON: {error}")))?;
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
