//! A command that runs on the far side.

use std::io;
use std::sync::{Arc, OnceLock};

use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;
use toolyard_extension_api::{EnvironmentError, Process, ProcessEvent, async_trait};

use super::connection::Connection;
use super::exchange::Exchange;
use crate::link::Message;
use crate::wire::{MAX_STREAM_BYTES, Order, Report, Request};

pub(super) struct RemoteProcess {
    /// The link that started it. A later one knows nothing of it.
    connection: Arc<Connection>,
    channel: u64,
    exchange: Mutex<Exchange>,
    exit: OnceLock<(i32, Option<String>)>,
    interrupt: Arc<Notify>,
    kill: Arc<Notify>,
    _signals: JoinSet<()>,
}

impl RemoteProcess {
    pub(super) fn new(exchange: Exchange) -> Self {
        let mut signals = JoinSet::new();
        let [interrupt, kill] = [Order::Interrupt, Order::Kill].map(|order| {
            let (wish, sender) = (Arc::new(Notify::new()), exchange.sender.clone());
            let wished = Arc::clone(&wish);
            signals.spawn(async move {
                loop {
                    wished.notified().await;
                    _ = sender.json(&order).await;
                }
            });
            wish
        });
        let (connection, channel) = (Arc::clone(&exchange.connection), exchange.sender.id());
        Self {
            connection,
            channel,
            exchange: exchange.into(),
            exit: OnceLock::new(),
            interrupt,
            kill,
            _signals: signals,
        }
    }
}

#[async_trait]
impl Process for RemoteProcess {
    async fn next(&self) -> io::Result<ProcessEvent> {
        let mut exchange = self.exchange.lock().await;
        if let Some((code, _)) = self.exit.get() {
            return Ok(ProcessEvent::Exited(*code));
        }
        match exchange.next(MAX_STREAM_BYTES).await?.map_err(into_io)? {
            Message::Bytes(bytes) => Ok(ProcessEvent::Output(bytes)),
            Message::Json(Report::Exited { code, note }) => {
                _ = self.exit.set((code, note));
                Ok(ProcessEvent::Exited(code))
            }
            Message::Json(_) => Err(exchange.unexpected().await),
        }
    }

    /// On a channel of its own, so that its answer does not wait behind output that nobody reads.
    async fn write(&self, input: &[u8]) -> io::Result<()> {
        let request = Request::Type { channel: self.channel };
        for piece in input.chunks(MAX_STREAM_BYTES) {
            let mut exchange = Exchange::begin(Arc::clone(&self.connection), &request, &[piece]).await?;
            exchange.done().await?.map_err(into_io)?;
        }
        Ok(())
    }

    fn interrupt(&self) {
        self.interrupt.notify_one();
    }

    fn kill(&self) {
        self.kill.notify_one();
    }

    fn confinement_note(&self) -> Option<String> {
        self.exit.get()?.1.clone()
    }
}

fn into_io(error: EnvironmentError) -> io::Error {
    match error {
        EnvironmentError::Io(error) => error,
        other => io::Error::other(other),
    }
}
