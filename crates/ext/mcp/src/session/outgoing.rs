//! The messages that we send, and the queue of those for which no caller waits.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use toolyard_extension_api::Json;

const BACKLOG_BYTES: u32 = 1 << 20;
/// The least that a queued message counts for.
const MESSAGE_BYTES: u32 = 256;
/// Over HTTP, each takes a connection.
const SENT_AT_ONCE: usize = 8;

/// The fields of a message's `params`, in order.
pub(super) type Params = Vec<(&'static str, Json)>;

pub(super) struct Outgoing {
    pub(super) json: Json,
    /// Only a request has one.
    pub(super) id: Option<i64>,
    /// A reply has none.
    pub(super) method: Option<&'static str>,
    /// What the stateless revision repeats over HTTP.
    pub(super) headers: Vec<(String, String)>,
}

impl Outgoing {
    pub(super) fn request(id: i64, method: &'static str, params: Params) -> Self {
        let json = envelope([("id", id.into()), ("method", method.into()), ("params", Json::object(params))]);
        Self { json, id: Some(id), method: Some(method), headers: Vec::new() }
    }

    pub(super) fn notification(method: &'static str, params: Params) -> Self {
        let params = (!params.is_empty()).then(|| ("params", Json::object(params)));
        let json = envelope([("method", method.into())].into_iter().chain(params));
        Self { json, id: None, method: Some(method), headers: Vec::new() }
    }

    /// The error is a code and a message.
    pub(super) fn reply(id: Json, answer: Result<Json, (i64, String)>) -> Self {
        let answer = match answer {
            Ok(result) => ("result", result),
            Err((code, text)) => {
                ("error", Json::object([("code", Json::from(code)), ("message", text.into())]))
            }
        };
        Self { json: envelope([("id", id), answer]), id: None, method: None, headers: Vec::new() }
    }
}

fn envelope(fields: impl IntoIterator<Item = (&'static str, Json)>) -> Json {
    Json::object([("jsonrpc", "2.0".into())].into_iter().chain(fields))
}

type Queued = (Outgoing, OwnedSemaphorePermit);

/// Messages that wait for a server to take them. Past its size they are dropped: to stop reading instead would
/// deadlock with a server that writes before it reads.
#[derive(Clone)]
pub(super) struct Backlog {
    room: Arc<Semaphore>,
    queue: mpsc::Sender<Queued>,
}

pub(super) struct Outlet(mpsc::Receiver<Queued>);

impl Backlog {
    pub(super) fn new() -> (Self, Outlet) {
        let (queue, outlet) = mpsc::channel((BACKLOG_BYTES / MESSAGE_BYTES) as usize);
        (Self { room: Arc::new(Semaphore::new(BACKLOG_BYTES as usize)), queue }, Outlet(outlet))
    }

    pub(super) fn offer(&self, message: Outgoing) {
        let size = u32::try_from(message.json.text().len()).unwrap_or(u32::MAX);
        let room = (size <= BACKLOG_BYTES)
            .then(|| Arc::clone(&self.room).try_acquire_many_owned(size.max(MESSAGE_BYTES)).ok());
        match room.flatten() {
            Some(room) => _ = self.queue.try_send((message, room)),
            None => tracing::debug!(limit = BACKLOG_BYTES, "dropped a message to an MCP server that lags"),
        }
    }

    /// Waits until all that was offered has been sent.
    pub(super) async fn emptied(&self) {
        _ = self.room.acquire_many(BACKLOG_BYTES).await;
    }
}

impl Outlet {
    pub(super) async fn pour<Sent: Future<Output = ()>>(mut self, send: impl Fn(Outgoing) -> Sent) {
        let queued = stream::poll_fn(|context| self.0.poll_recv(context));
        let pouring = queued.for_each_concurrent(SENT_AT_ONCE, |(message, room)| {
            let sent = send(message);
            async move {
                sent.await;
                drop(room);
            }
        });
        pouring.await;
    }
}
