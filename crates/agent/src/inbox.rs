//! Input that reaches a thread outside the start of a turn.

use std::borrow::Cow;
use std::sync::{Arc, Weak};

use futures::FutureExt;
use tokio::runtime::Handle;
use toolyard_extension_api::{Inbox, Message};

use crate::log::Record;
use crate::thread::Shared;
use crate::{Thread, lock};

/// Input that waits for the next step.
#[derive(Default)]
pub(crate) struct Waiting {
    /// The turns that will still look here.
    pub(crate) open_turns: usize,
    /// Posted between turns, so it goes before the next turn's own input.
    pub(crate) earlier: Vec<Message>,
    pub(crate) messages: Vec<Message>,
}

pub(crate) struct Letterbox(pub(crate) Weak<Shared>);

impl Letterbox {
    fn open(&self) -> Option<Arc<Shared>> {
        let thread = self.0.upgrade()?;
        // The sender is unknown, and may be any relative.
        if !thread.context.is_memory_polluted() && thread.family.has_polluted_member() {
            thread.context.mark_memory_polluted();
        }
        Some(thread)
    }
}

impl Inbox for Letterbox {
    fn post(&self, message: Message) {
        let Some(thread) = self.open() else { return };
        if let Some(journal) = thread.journal.as_ref().filter(|_| thread.context.is_memory_polluted()) {
            journal.note_pollution();
        }
        {
            // Under the lock, so that the log has the message before any turn takes it.
            let mut inbox = lock(&thread.inbox);
            thread.log(&Record::Posted { message: Cow::Borrowed(&message) });
            let queue = if inbox.open_turns == 0 { &mut inbox.earlier } else { &mut inbox.messages };
            queue.push(message);
        }
        // After a failure the record stays queued, and the next turn reports it.
        let mut flush = Box::pin(async move { _ = thread.flush().await });
        if flush.as_mut().now_or_never().is_none()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(flush);
        }
    }

    fn steer(&self, message: Message) -> Result<(), Message> {
        match self.open() {
            Some(thread) => Thread(thread).steer(message),
            None => Err(message),
        }
    }
}
