//! Leads from a running call back to the request that made it.

use std::sync::{Arc, OnceLock};

use tokio::sync::{mpsc, oneshot, watch};
use toolyard_extension_api::{Event, EventKind, Json, Observer, ToolInvocation, ToolOutput};

use crate::results::Answer;

/// A client that falls behind misses the rest.
const MAX_UNSENT_NEWS: usize = 256;

/// A request to the client.
pub(crate) struct Ask {
    /// Its name among the `inputRequests`.
    pub(crate) key: String,
    pub(crate) method: String,
    pub(crate) params: Json,
    /// Whether the call that gets it has done nothing yet, and so could start again.
    pub(crate) is_before_start: bool,
    /// The error follows a colon.
    pub(crate) reply: oneshot::Sender<Result<Json, String>>,
}

#[derive(Clone)]
struct Line {
    call_id: String,
    news: mpsc::Sender<EventKind>,
    asks: mpsc::UnboundedSender<Ask>,
    answer: Arc<OnceLock<Answer>>,
}

/// The open calls of a session, oldest first.
#[derive(Default)]
pub(crate) struct Lines(watch::Sender<Vec<Line>>);

/// The request's end of a line.
pub(crate) struct Receiver {
    pub(crate) news: mpsc::Receiver<EventKind>,
    pub(crate) asks: mpsc::UnboundedReceiver<Ask>,
    pub(crate) answer: Arc<OnceLock<Answer>>,
    call_id: String,
    lines: Arc<Lines>,
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.lines.0.send_modify(|lines| lines.retain(|line| line.call_id != self.call_id));
    }
}

/// The id of a nested call starts with its caller's, and a slash.
fn root(call_id: &str) -> &str {
    call_id.split('/').next().unwrap_or(call_id)
}

impl Lines {
    pub(crate) fn open(self: &Arc<Self>, call_id: &str) -> Receiver {
        let (news, asks) = (mpsc::channel(MAX_UNSENT_NEWS), mpsc::unbounded_channel());
        let (call_id, answer) = (call_id.to_owned(), Arc::default());
        let line = Line { call_id: call_id.clone(), news: news.0, asks: asks.0, answer: Arc::clone(&answer) };
        self.0.send_modify(|lines| lines.push(line));
        Receiver { news: news.1, asks: asks.1, answer, call_id, lines: Arc::clone(self) }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.borrow().len()
    }

    /// Waits until the session has more than one open call.
    pub(crate) async fn crowded(&self) {
        _ = self.0.subscribe().wait_for(|lines| lines.len() > 1).await;
    }

    /// The line of this call's request. A script may outlive that, and then takes the newest, once there is one.
    pub(crate) async fn asks_of(&self, call: &ToolInvocation) -> Option<mpsc::UnboundedSender<Ask>> {
        let mut lines = self.0.subscribe();
        let lines = lines.wait_for(|lines| !lines.is_empty()).await.ok()?;
        let is_nested = root(call.call_id()) != call.call_id();
        let own = lines.iter().find(|line| line.call_id == root(call.call_id()));
        own.or(lines.last().filter(|_| is_nested)).map(|line| line.asks.clone())
    }

    pub(crate) fn pass_on(&self, event: Event) {
        let call_id = match (&event.kind, &event.call_id) {
            // That of nested calls is in other units.
            (EventKind::Progress(_), Some(call_id)) => call_id,
            (EventKind::Notification(_), Some(call_id)) => root(call_id),
            _ => return,
        };
        if let Some(line) = self.find(call_id) {
            _ = line.news.try_send(event.kind);
        }
    }

    fn find(&self, call_id: &str) -> Option<Line> {
        self.0.borrow().iter().find(|line| line.call_id == call_id).cloned()
    }
}

impl Observer for Lines {
    fn call_answered(&self, call: &ToolInvocation, output: &ToolOutput) {
        if let Some(line) = self.find(call.call_id()) {
            line.answer.get_or_init(|| Answer::of(call, output));
        }
    }
}
