//! Many conversations over one pair of byte streams. It knows nothing of environments.
//!
//! After a [`greeting`] in lines of text, all goes in frames. Each request has a channel, and each channel a window of
//! its own, so the reader never waits for a slow consumer and no queue grows without bound.

mod channel;
mod frame;
pub(crate) mod greeting;

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use toolyard_base::lock;

pub(crate) use self::channel::{Channel, Fault, Message, Receiver, Sender};
use self::channel::{Slot, Slots};
use self::frame::{Frame, Kind};

/// How many channels a peer may hold open.
pub(crate) const MAX_CHANNELS: usize = 1024;
/// How many heartbeats fit in the time that a link may be silent.
const BEATS: u32 = 4;

/// Opens channels.
pub(crate) struct Link {
    slots: Slots,
    outbox: mpsc::UnboundedSender<Frame>,
    next_id: AtomicU64,
}

/// Moves the frames. Dropping it ends every channel.
pub(crate) struct Driver {
    link: Arc<Link>,
    outgoing: mpsc::UnboundedReceiver<Frame>,
}

/// Why a link is over.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Ended {
    #[error("the other side closed it")]
    Closed,
    #[error("the other side did not answer for {0:?}")]
    Silent(Duration),
    #[error("{0}")]
    Broken(String),
}

impl From<io::Error> for Ended {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe => Self::Closed,
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl Link {
    pub(crate) fn new() -> (Arc<Self>, Driver) {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let slots = Arc::new(Mutex::new(Some(HashMap::new())));
        let link = Arc::new(Self { slots, outbox, next_id: AtomicU64::new(1) });
        (Arc::clone(&link), Driver { link, outgoing })
    }

    pub(crate) fn open(&self) -> Channel {
        let id = self.next_id.fetch_add(1, Relaxed);
        let channel = Channel::new(id, &self.slots, &self.outbox);
        self.post(Kind::Open, id);
        channel
    }

    pub(crate) fn is_over(&self) -> bool {
        lock(&self.slots).is_none()
    }

    fn post(&self, kind: Kind, channel: u64) {
        _ = self.outbox.send(Frame::bare(kind, channel));
    }

    fn deliver(&self, frame: Frame, accepted: Option<&mpsc::UnboundedSender<Channel>>) -> Result<(), Ended> {
        let mut guard = lock(&self.slots);
        let Some(slots) = guard.as_mut() else { return Err(Ended::Closed) };
        let is_lawful = match (frame.kind, accepted) {
            (Kind::Beat, _) => true,
            (Kind::Open, Some(_)) if slots.len() >= MAX_CHANNELS => {
                self.post(Kind::Close, frame.channel);
                true
            }
            (Kind::Open, Some(accepted)) if !slots.contains_key(&frame.channel) => {
                drop(guard);
                _ = accepted.send(Channel::new(frame.channel, &self.slots, &self.outbox));
                true
            }
            (Kind::Open, _) => false,
            (Kind::Close, _) => {
                slots.remove(&frame.channel);
                true
            }
            // What was on its way when this side closed a channel goes nowhere.
            (Kind::Credit, _) => slots.get(&frame.channel).is_none_or(Slot::credit),
            (Kind::Part | Kind::Json | Kind::Bytes, _) => {
                slots.get(&frame.channel).is_none_or(|slot| slot.take(frame))
            }
        };
        is_lawful.then_some(()).ok_or_else(|| Ended::Broken("the other side broke the protocol".into()))
    }
}

impl Driver {
    /// Runs until the link is over. The peer may open channels only if there is a queue for the `accepted` ones.
    pub(crate) async fn run(
        mut self,
        mut input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        patience: Duration,
        accepted: Option<mpsc::UnboundedSender<Channel>>,
    ) -> Ended {
        let (link, outgoing) = (&self.link, &mut self.outgoing);
        let (heard, wrote) = (AtomicBool::new(false), AtomicBool::new(false));
        let read = async {
            loop {
                link.deliver(Frame::read(&mut input).await?, accepted.as_ref())?;
                heard.store(true, Relaxed);
            }
        };
        let write = async {
            let mut output = BufWriter::with_capacity(2 * frame::MAX_PAYLOAD, output);
            while let Some(frame) = outgoing.recv().await {
                frame.write(&mut output).await?;
                if outgoing.is_empty() {
                    output.flush().await?;
                }
                wrote.store(true, Relaxed);
            }
            Ok(())
        };
        // Beats are counted, not time, so that a pause of this process is not held against the other.
        let watch = async {
            let mut missed = [0, 0];
            while missed.iter().all(|&count| count < BEATS) {
                link.post(Kind::Beat, 0);
                tokio::time::sleep(patience / BEATS).await;
                for (count, sign) in missed.iter_mut().zip([&heard, &wrote]) {
                    *count = if sign.swap(false, Relaxed) { 0 } else { *count + 1 };
                }
            }
        };
        let result: Result<(), Ended> = tokio::select! {
            result = read => result,
            result = write => result,
            () = watch => Err(Ended::Silent(patience)),
        };
        result.err().unwrap_or(Ended::Closed)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        lock(&self.link.slots).take();
    }
}
