use std::fmt::{self, Display};
use std::sync::Arc;

use hyper::body::Bytes;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};

use crate::Pause;

/// What a [`Server`](super::Server) does in answer to a request: a head, and then the body step by step.
#[derive(Clone)]
#[must_use]
pub struct Response {
    /// `None` closes the connection in place of a head.
    pub(super) status: Option<u16>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) held: Option<Pause>,
    pub(super) steps: Vec<Step>,
    pub(super) later: Option<Arc<Mutex<mpsc::UnboundedReceiver<Step>>>>,
}

#[derive(Clone)]
pub(crate) enum Step {
    Data(Bytes),
    Pause(Pause),
    Cut,
}

impl Response {
    /// A response with this status, and so far no body.
    pub fn new(status: u16) -> Self {
        Self { status: Some(status), ..Self::hang_up() }
    }

    /// A whole JSON body.
    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status).header("content-type", "application/json").body(body.to_string())
    }

    /// A stream of server-sent events, with one `data:` line and one chunk for each.
    pub fn events(events: impl IntoIterator<Item = impl Display>) -> Self {
        events
            .into_iter()
            .fold(Self::event_stream(), |stream, data| stream.chunk(format!("data: {data}\n\n")))
    }

    /// The head of a stream of server-sent events. Add them with [`Self::chunk`].
    pub fn event_stream() -> Self {
        Self::new(200).header("content-type", "text/event-stream")
    }

    /// Closes the connection, and sends nothing.
    pub fn hang_up() -> Self {
        Self { status: None, headers: Vec::new(), held: None, steps: Vec::new(), later: None }
    }

    /// Adds a header. To send less than a `content-length` promises, end with [`Self::cut`] or [`Self::hang`].
    pub fn header(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Sends the whole body, and states its length.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        self.header("content-length", body.len()).chunk(body)
    }

    /// Sends one more piece of the body. The client reads it apart from the others, however they travel.
    pub fn chunk(self, piece: impl Into<Vec<u8>>) -> Self {
        self.step(Step::Data(piece.into().into()))
    }

    /// Sends these bytes in pieces of `size`.
    pub fn drip(self, bytes: impl AsRef<[u8]>, size: usize) -> Self {
        bytes.as_ref().chunks(size.max(1)).fold(self, Self::chunk)
    }

    /// Holds the body here until the test releases `pause`.
    pub fn pause(self, pause: &Pause) -> Self {
        self.step(Step::Pause(pause.clone()))
    }

    /// Holds the body here for ever.
    pub fn hang(self) -> Self {
        self.pause(&Pause::new())
    }

    /// Closes the connection here, once all that came before is sent.
    pub fn cut(self) -> Self {
        self.step(Step::Cut)
    }

    /// Sends nothing, not even the head, until the test releases `pause`.
    pub fn after(self, pause: &Pause) -> Self {
        Self { held: Some(pause.clone()), ..self }
    }

    pub(crate) fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Goes on with the steps that are sent, until no sender is left. The channel closes when the client goes.
    pub(crate) fn fed(self) -> (Self, mpsc::UnboundedSender<Step>) {
        let (sender, later) = mpsc::unbounded_channel();
        (Self { later: Some(Arc::new(later.into())), ..self }, sender)
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("status", &self.status).finish_non_exhaustive()
    }
}
