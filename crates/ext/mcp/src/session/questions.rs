//! Questions that a server before 2026 sends as requests of its own, on their way to the call that they belong to.

use std::sync::{Arc, Weak};

use tokio::sync::{Notify, mpsc};
use toolyard_extension_api::{FormReply, Json};

use super::outgoing::{Backlog, Outgoing};
use crate::elicitation::{self, Asker};

/// The most that may wait for one call, or come in one result.
pub(super) const MAX_QUESTIONS: usize = 64;
pub(super) const ELICIT: &str = "elicitation/create";
pub(super) const INVALID_PARAMS: i64 = -32602;

/// Where a call takes its questions.
#[derive(Clone)]
pub(super) struct QuestionQueue {
    pub(super) thread: String,
    pub(super) queue: mpsc::Sender<Asked>,
}

/// A request that is owed a reply. If it is dropped, the server hears that it was cancelled.
pub(super) struct Asked {
    id: Option<Json>,
    /// `None` if it cannot be told whose question it is.
    params: Option<Json>,
    replies: Backlog,
    withdrawn: Arc<Notify>,
}

impl Asked {
    pub(super) fn new(id: Json, params: Option<Json>, replies: Backlog) -> (Self, Weak<Notify>) {
        let withdrawn = Arc::default();
        let handle = Arc::downgrade(&withdrawn);
        (Self { id: Some(id), params, replies, withdrawn }, handle)
    }

    fn reply(&mut self, reply: Result<FormReply, String>) {
        if let Some(id) = self.id.take() {
            let reply = reply.map(elicitation::result).map_err(|fault| (INVALID_PARAMS, fault));
            self.replies.offer(Outgoing::reply(id, reply));
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.reply(Ok(FormReply::Cancelled));
    }
}

/// Puts each question that comes to the person, one at a time.
pub(super) async fn serve(asker: &Asker, mut queue: mpsc::Receiver<Asked>) {
    while let Some(mut asked) = queue.recv().await {
        let Some(params) = asked.params.take() else {
            asker.warn("has asked a question while several threads were calling it; it was declined, as it may be another's");
            asked.reply(Ok(FormReply::Declined));
            continue;
        };
        let withdrawn = Arc::clone(&asked.withdrawn);
        tokio::select! {
            biased;
            () = withdrawn.notified() => asked.id = None,
            reply = asker.ask(&params) => asked.reply(reply),
        }
    }
}
