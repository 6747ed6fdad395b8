//! A turn's events on their way to its reader, in bounded memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};

use tokio::sync::{Notify, mpsc};
use toolyard_extension_api::{Event, EventKind};

/// With this many bytes unread, events that a later one replaces are dropped.
const LOSSY_BYTES: usize = 1 << 20;
/// With this many, the turn takes nothing more from the model.
const FULL_BYTES: usize = 4 << 20;

pub(crate) fn feed() -> (Feed, Reader) {
    let ((sender, receiver), backlog) = (mpsc::unbounded_channel(), Arc::<Backlog>::default());
    (Feed { sender, backlog: Arc::clone(&backlog) }, Reader { receiver, backlog, has_ended: false })
}

/// An event with its size. A channel makes room for 32 at once, so it holds pointers.
type Queued = Box<(Event, usize)>;

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

#[derive(Clone)]
pub(crate) struct Feed {
    sender: mpsc::UnboundedSender<Queued>,
    backlog: Arc<Backlog>,
}

impl Feed {
    pub(crate) fn send(&self, event: Event) {
        let is_passing = matches!(event.kind, EventKind::Progress(_) | EventKind::PatchPreview(_));
        if self.sender.is_closed() || (is_passing && self.unread() > LOSSY_BYTES) {
            return;
        }
        let size = size_of_event(&event.kind);
        self.backlog.bytes.fetch_add(size, Ordering::Relaxed);
        _ = self.sender.send(Box::new((event, size)));
    }

    /// Waits until the reader has caught up, or has left.
    pub(crate) async fn room(&self) {
        while self.unread() > FULL_BYTES {
            let shrunk = self.backlog.shrunk.notified();
            if self.unread() > FULL_BYTES {
                tokio::select! {
                    () = shrunk => {}
                    () = self.sender.closed() => return,
                }
            }
        }
    }

    fn unread(&self) -> usize {
        self.backlog.bytes.load(Ordering::Relaxed)
    }
}

fn size_of_event(kind: &EventKind) -> usize {
    size_of::<Event>()
        + match kind {
            EventKind::TextDelta(text) | EventKind::ReasoningDelta(text) => text.text.len(),
            EventKind::CallStarted(started) => started.input.len(),
            EventKind::CallFinished(finished) => finished.output.len(),
            EventKind::TurnDiff(turn) => turn.diff.len(),
            EventKind::TokenCount(_) => 0,
            other => serde_json::to_vec(other).map_or(0, |json| json.len()),
        }
}

pub(crate) struct Reader {
    receiver: mpsc::UnboundedReceiver<Queued>,
    backlog: Arc<Backlog>,
    has_ended: bool,
}

impl Reader {
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let Some((event, size)) = std::task::ready!(self.receiver.poll_recv(context)).map(|queued| *queued)
        else {
            return Poll::Ready(None);
        };
        if self.backlog.bytes.fetch_sub(size, Ordering::Relaxed) > FULL_BYTES {
            self.backlog.shrunk.notify_waiters();
        }
        // A process that the turn started may hold on to the sender for much longer.
        if matches!(event.kind, EventKind::TurnFinished(_)) {
            self.close();
        }
        Poll::Ready(Some(event))
    }

    pub(crate) fn close(&mut self) {
        self.has_ended = true;
        self.receiver.close();
    }
}
