//! What child agents do, on its way to the output. A child's words are for its parent, and are left out.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use tokio::sync::watch;
use toolyard::threads::Pace;
use toolyard::{Event, EventKind, async_trait};

use crate::terminal::Transcript;

/// With this many events unread, every model waits. Each holds a preview at most.
const FULL: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct ChildWork {
    unread: watch::Sender<VecDeque<Event>>,
    root: Arc<OnceLock<String>>,
}

impl ChildWork {
    pub(crate) fn listener(&self) -> impl Fn(&Event) + Send + Sync + 'static {
        let work = self.clone();
        move |event| {
            // It belongs to no turn, and the output has closed by then.
            if let EventKind::HookRan(ran) = &event.kind
                && ran.point == "SessionEnd"
            {
                return Transcript::hook(ran);
            }
            let is_work = matches!(
                event.kind,
                EventKind::CallStarted(_) | EventKind::CallFinished(_) | EventKind::HookRan(_)
            );
            if is_work && work.root.get().is_some_and(|root| *root != *event.thread_id) {
                work.unread.send_modify(|unread| unread.push_back(event.clone()));
            }
        }
    }

    /// Names the root thread, whose events come with its turn.
    pub(crate) fn leave_out(&self, root: &str) {
        self.root.get_or_init(|| root.to_owned());
    }

    pub(crate) async fn next(&self) -> Option<Event> {
        self.unread.subscribe().wait_for(|unread| !unread.is_empty()).await.map(drop).ok()?;
        let mut next = None;
        self.unread.send_modify(|unread| next = unread.pop_front());
        next
    }
}

#[async_trait]
impl Pace for ChildWork {
    async fn room(&self) {
        _ = self.unread.subscribe().wait_for(|unread| unread.len() < FULL).await;
    }
}
