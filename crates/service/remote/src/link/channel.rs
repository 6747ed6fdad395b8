//! One conversation: whole messages in both directions, each direction held back by its reader.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc};
use toolyard_base::lock;

use super::frame::{Frame, Kind, MAX_PAYLOAD};

/// How much may be sent on a channel and not yet read.
const WINDOW: usize = 512 * 1024;
/// How much of the window one credit gives back.
const CREDIT: usize = WINDOW / 4;
/// What a frame costs beyond its payload, so that empty ones are bounded too.
const OVERHEAD: usize = 64;
const MAX_JSON_BYTES: usize = 16 << 20;

/// The open channels. `None` once the link is over.
pub(super) type Slots = Arc<Mutex<Option<HashMap<u64, Slot>>>>;

/// Why a message was not sent or received.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the request was ended")]
    Closed,
    #[error("a message is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("a message does not fit the protocol: {0}")]
    Malformed(String),
}

impl Fault {
    pub(crate) fn unexpected() -> Self {
        Self::Malformed("it has no place here".into())
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(toolyard_extension_api::preview(&error.to_string()))
    }
}

struct Flow {
    id: u64,
    outbox: mpsc::UnboundedSender<Frame>,
    /// What this side may still send. It is closed with the channel.
    credit: Semaphore,
    /// What the other side may still send.
    room: AtomicUsize,
    /// Held while a message is sent. It stays true if the sender gave up halfway.
    is_torn: tokio::sync::Mutex<bool>,
}

/// A channel as the link's reader sees it. Dropping it closes the channel on this side.
pub(super) struct Slot {
    flow: Arc<Flow>,
    inbox: mpsc::UnboundedSender<Frame>,
}

impl Slot {
    /// False if the peer has overrun its window.
    pub(super) fn take(&self, frame: Frame) -> bool {
        let cost = frame.payload.len() + OVERHEAD;
        // Only the link's reader subtracts.
        let fits = self.flow.room.load(SeqCst) >= cost;
        if fits {
            self.flow.room.fetch_sub(cost, SeqCst);
            _ = self.inbox.send(frame);
        }
        fits
    }

    /// False if the peer gives back more than was sent.
    pub(super) fn credit(&self) -> bool {
        self.flow.credit.add_permits(CREDIT);
        self.flow.credit.available_permits() <= WINDOW
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.flow.credit.close();
    }
}

pub(crate) struct Channel {
    pub(crate) sender: Sender,
    pub(crate) receiver: Receiver,
}

impl Channel {
    pub(super) fn new(id: u64, slots: &Slots, outbox: &mpsc::UnboundedSender<Frame>) -> Self {
        let (inbox, frames) = mpsc::unbounded_channel();
        let (outbox, credit) = (outbox.clone(), Semaphore::new(WINDOW));
        let flow = Arc::new(Flow { id, outbox, credit, room: WINDOW.into(), is_torn: false.into() });
        let slot = Slot { flow: Arc::clone(&flow), inbox };
        if let Some(slots) = lock(slots).as_mut() {
            slots.insert(id, slot);
        }
        let (sender, slots) = (Sender(Arc::clone(&flow)), Arc::clone(slots));
        Self { sender, receiver: Receiver { flow, slots, frames, partial: Vec::new(), read: 0 } }
    }
}

#[derive(Clone)]
pub(crate) struct Sender(Arc<Flow>);

impl Sender {
    /// The channel's number, which both sides share.
    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) async fn json(&self, message: &impl Serialize) -> Result<(), Fault> {
        let text = serde_json::to_vec(message)?;
        if text.len() > MAX_JSON_BYTES {
            return Err(Fault::TooLarge(MAX_JSON_BYTES));
        }
        self.send(Kind::Json, &text).await
    }

    pub(crate) async fn bytes(&self, bytes: &[u8]) -> Result<(), Fault> {
        self.send(Kind::Bytes, bytes).await
    }

    /// Unless it succeeds, the other side never gets the message whole.
    async fn send(&self, last: Kind, mut rest: &[u8]) -> Result<(), Fault> {
        let Flow { id, outbox, credit, is_torn, .. } = &*self.0;
        let mut is_torn = is_torn.lock().await;
        if *is_torn {
            return Err(Fault::Closed);
        }
        loop {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(MAX_PAYLOAD));
            credit.acquire_many((piece.len() + OVERHEAD) as u32).await.map_err(|_| Fault::Closed)?.forget();
            *is_torn = !rest.is_empty();
            let kind = if *is_torn { Kind::Part } else { last };
            outbox.send(Frame { kind, channel: *id, payload: piece.to_vec() }).map_err(|_| Fault::Closed)?;
            if !*is_torn {
                return Ok(());
            }
        }
    }
}

pub(crate) enum Message<T> {
    Json(T),
    Bytes(Vec<u8>),
}

/// Dropping it closes the channel. What was sent before still arrives.
pub(crate) struct Receiver {
    flow: Arc<Flow>,
    slots: Slots,
    frames: mpsc::UnboundedReceiver<Frame>,
    partial: Vec<u8>,
    /// What has been read and not yet credited.
    read: usize,
}

impl Receiver {
    /// The next message, of which plain bytes may be `max_bytes` long. If the future is dropped, nothing is lost.
    pub(crate) async fn next<T: DeserializeOwned>(&mut self, max_bytes: usize) -> Result<Message<T>, Fault> {
        loop {
            let Frame { kind, payload, .. } = self.frames.recv().await.ok_or(Fault::Closed)?;
            self.read += payload.len() + OVERHEAD;
            if self.read >= CREDIT {
                self.read -= CREDIT;
                self.flow.room.fetch_add(CREDIT, SeqCst);
                _ = self.flow.outbox.send(Frame::bare(Kind::Credit, self.flow.id));
            }
            let limit = match kind {
                Kind::Json => MAX_JSON_BYTES,
                Kind::Bytes => max_bytes,
                _ => max_bytes.max(MAX_JSON_BYTES),
            };
            if self.partial.len() + payload.len() > limit {
                return Err(Fault::TooLarge(limit));
            }
            self.partial.extend(payload);
            match kind {
                Kind::Json => {
                    return Ok(Message::Json(serde_json::from_slice(&std::mem::take(&mut self.partial))?));
                }
                Kind::Bytes => return Ok(Message::Bytes(std::mem::take(&mut self.partial))),
                _ => {}
            }
        }
    }

    pub(crate) async fn json<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        match self.next(0).await? {
            Message::Json(message) => Ok(message),
            Message::Bytes(_) => Err(Fault::unexpected()),
        }
    }

    pub(crate) async fn bytes(&mut self, max_bytes: usize) -> Result<Vec<u8>, Fault> {
        match self.next::<()>(max_bytes).await? {
            Message::Bytes(bytes) => Ok(bytes),
            Message::Json(()) => Err(Fault::unexpected()),
        }
    }

    /// Waits until the channel is closed by a peer that has no more to say.
    pub(crate) async fn closed(&mut self) {
        self.frames.recv().await;
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        if lock(&self.slots).as_mut().and_then(|slots| slots.remove(&self.flow.id)).is_some() {
            _ = self.flow.outbox.send(Frame::bare(Kind::Close, self.flow.id));
        }
    }
}
