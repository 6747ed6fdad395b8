//! One client, from its first line to its last.

use std::io::{self, Read, Write};
use std::time::Duration;

use toolyard_extension_api::{CancellationToken, Json, async_trait, preview};

use crate::dialect::Dialect;
use crate::input::{self, Line};
use crate::lanes::Lanes;
use crate::message::{Incoming, RpcError};
use crate::outbox::Outbox;
use crate::peer::Peer;

/// How long the end waits for a client that has stopped reading.
const LAST_READ: Duration = Duration::from_secs(5);

/// What a protocol does with a client's messages. Those of different conversations overlap.
#[async_trait]
pub trait Methods: Send + Sync {
    /// Handles a request for one of the dialect's methods. If that succeeds, it sees to the reply itself, which can
    /// then precede the notifications that follow from it.
    async fn call(&self, id: &Json, method: &str, params: Json) -> Result<(), RpcError>;

    /// Handles a notification.
    fn notified(&self, method: &str, params: &Json) {
        let _ = (method, params);
    }

    /// Ends all work, since the client has left. Requests to it stay open meanwhile.
    async fn close(&self);
}

/// The two streams to a client. Each gets a thread of its own, so they may block.
#[must_use]
pub struct Link {
    input: Box<dyn Read + Send>,
    output: Box<dyn Write + Send>,
    stop: CancellationToken,
}

/// Why serving a client ended badly. Its threads have been closed all the same.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// Its messages cannot be read.
    #[error("cannot read from the client: {0}")]
    Read(io::Error),
    /// It cannot be written to.
    #[error("cannot write to the client: {0}")]
    Write(String),
    /// It left with messages unread.
    #[error("the client stopped reading, so the last messages were not sent")]
    Unread,
    /// The system has no thread to spare.
    #[error("cannot start a thread: {0}")]
    NoThread(io::Error),
}

impl Link {
    /// Standard input and output. Print nothing else there.
    pub fn stdio() -> Self {
        Self::new(io::stdin(), io::stdout())
    }

    /// Any two streams, such as the halves of a socket.
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self { input: Box::new(input), output: Box::new(output), stop: CancellationToken::new() }
    }

    /// Also ends when `stop` fires, as if the client had left.
    pub fn until(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
    }

    /// Serves the client until it leaves. No line may be longer than `max_line_bytes`, and work pauses while
    /// `max_backlog_bytes` are unread.
    pub async fn serve<M: Methods>(
        self,
        dialect: &'static Dialect,
        max_line_bytes: usize,
        max_backlog_bytes: usize,
        methods: impl FnOnce(Peer) -> M,
    ) -> Result<(), LinkError> {
        let outbox = Outbox::open(self.output, max_backlog_bytes).map_err(LinkError::NoThread)?;
        let peer = Peer::new(outbox.clone(), dialect);
        let served = Served { methods: methods(peer.clone()), peer, outbox, dialect };
        let result = tokio::select! {
            result = served.handle_all(self.input, max_line_bytes) => result,
            reason = served.outbox.broken() => Err(LinkError::Write(reason)),
            () = self.stop.cancelled() => Ok(()),
        };
        // In this order, or a turn would take the failed request for a refusal, and go on.
        served.methods.close().await;
        served.peer.close();
        if served.outbox.drain(LAST_READ).await { result } else { result.and(Err(LinkError::Unread)) }
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Link").finish_non_exhaustive()
    }
}

struct Served<M> {
    methods: M,
    peer: Peer,
    outbox: Outbox,
    dialect: &'static Dialect,
}

impl<M: Methods> Served<M> {
    async fn handle_all(&self, input: Box<dyn Read + Send>, max_line_bytes: usize) -> Result<(), LinkError> {
        let mut input = input::open(input, self.dialect, max_line_bytes).map_err(LinkError::NoThread)?;
        let mut lanes = Lanes::new(max_line_bytes);
        loop {
            let next = async {
                let line = input.recv().await?;
                self.outbox.room_for_reply().await;
                Some(line)
            };
            let Some(line) = lanes.until(next).await else { break };
            let Line { message, bytes } = line.map_err(LinkError::Read)?;
            let thread = message.conversation(self.dialect);
            match message {
                Incoming::Request { id, .. } if lanes.is_crowded(thread.as_deref(), bytes) => {
                    let crowded = "too many requests wait for this thread; send it again after their replies";
                    self.peer.refuse(&id, RpcError::invalid(crowded));
                }
                message => lanes.push(thread, bytes, self.handle(message)),
            }
        }
        tokio::select! {
            () = lanes.finish() => Ok(()),
            // A request may wait for room to report, which would then never come.
            () = self.outbox.stalled(LAST_READ) => Err(LinkError::Unread),
        }
    }

    async fn handle(&self, message: Incoming) {
        match message {
            Incoming::Request { id, method, .. } if !self.dialect.methods.contains(&&*method) => {
                let (method, known) = (preview(&method), self.dialect.methods.join(", "));
                self.peer
                    .refuse(&id, RpcError::new(-32601, format!("unknown method `{method}`; use {known}")));
            }
            Incoming::Request { id, method, params } => {
                if let Err(error) = self.methods.call(&id, &method, params).await {
                    self.peer.refuse(&id, error);
                }
            }
            Incoming::Notification { method, params } => self.methods.notified(&method, &params),
            Incoming::Response { id, result } => {
                if !self.peer.answer(&id, result) {
                    let error = RpcError::invalid(format!("the server made no request with the id {id}"));
                    self.peer.refuse(&Json::default(), error);
                }
            }
            Incoming::Malformed { id, error } => self.peer.refuse(&id, error),
        }
    }
}
