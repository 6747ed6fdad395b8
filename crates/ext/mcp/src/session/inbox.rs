//! What a connection knows: which requests still wait, when the server last spoke, and why it ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, oneshot, watch};
use tokio::time::Instant;
use toolyard_extension_api::{Json, JsonRef};

use super::outgoing::Backlog;
use super::{LastStderr, Limits, OnProgress, OnToolsChanged, Project, SessionError, lock};
use crate::json::pick;

/// Shorter values are ordinary words, and hiding them would garble messages.
pub(super) const SHORTEST_SECRET: usize = 8;
const LONGEST_QUOTE: usize = 2000;

type Answer = Result<Json, SessionError>;

/// Never dropped under the lock: its listener may be the agent's last owner, and the agent's end closes this inbox.
struct Pending {
    sent: bool,
    is_listing: bool,
    progress: Option<OnProgress>,
    error_code: Arc<OnceLock<i64>>,
    answer: oneshot::Sender<Answer>,
}

/// The time since the server's last message.
struct Silence {
    since: Instant,
    /// It has lasted for a call's whole time-out.
    suspect: bool,
}

impl Silence {
    fn begin() -> Self {
        Self { since: Instant::now(), suspect: false }
    }
}

pub(super) struct Inbox {
    pub(super) limits: Limits,
    pub(super) project: Project,
    /// Our replies to the server's own requests.
    pub(super) replies: Backlog,
    pub(super) on_tools_changed: OnToolsChanged,
    pub(super) last_stderr: LastStderr,
    /// Turns true when the server acknowledges a subscription.
    pub(super) subscribed: watch::Sender<bool>,
    pending: Mutex<HashMap<i64, Pending>>,
    silence: Mutex<Silence>,
    closed: watch::Sender<Option<String>>,
    secrets: Vec<String>,
    reading: Arc<tokio::sync::Mutex<()>>,
}

impl Inbox {
    pub(super) fn new(
        limits: Limits,
        project: Project,
        mut secrets: Vec<String>,
        on_tools_changed: OnToolsChanged,
        last_stderr: LastStderr,
        replies: Backlog,
    ) -> Self {
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let (subscribed, closed) = Default::default();
        Self {
            limits,
            project,
            replies,
            on_tools_changed,
            last_stderr,
            subscribed,
            pending: Mutex::default(),
            silence: Mutex::new(Silence::begin()),
            closed,
            secrets,
            reading: Arc::default(),
        }
    }

    pub(super) fn register(
        &self,
        id: i64,
        is_listing: bool,
        progress: Option<OnProgress>,
        error_code: Arc<OnceLock<i64>>,
    ) -> oneshot::Receiver<Answer> {
        let (answer, receiver) = oneshot::channel();
        let mut pending = lock(&self.pending);
        match self.why_closed() {
            Some(why) => drop(answer.send(Err(SessionError::NotSent(why)))),
            None => {
                drop(pending.insert(id, Pending { sent: false, is_listing, progress, error_code, answer }))
            }
        }
        receiver
    }

    /// Records whether the server may have the request. False if it no longer waits.
    pub(super) fn set_sent(&self, id: i64, sent: bool) -> bool {
        lock(&self.pending).get_mut(&id).map(|pending| pending.sent = sent).is_some()
    }

    pub(super) fn waits_for(&self, id: i64) -> bool {
        lock(&self.pending).contains_key(&id)
    }

    pub(super) fn waits_for_listing(&self, id: i64) -> bool {
        lock(&self.pending).get(&id).is_some_and(|pending| pending.is_listing)
    }

    pub(super) fn listener(&self, id: i64) -> Option<OnProgress> {
        lock(&self.pending).get(&id)?.progress.clone()
    }

    fn take(&self, id: i64) -> Option<Pending> {
        lock(&self.pending).remove(&id)
    }

    /// True if the server may be working on the request.
    pub(super) fn forget(&self, id: i64) -> bool {
        self.take(id).is_some_and(|pending| pending.sent)
    }

    pub(super) fn answer(&self, id: i64, answer: Answer) {
        if let Some(pending) = self.take(id) {
            let _ = pending.answer.send(answer);
        }
    }

    pub(super) fn fail(&self, id: i64, error: SessionError) {
        self.answer(id, Err(error));
    }

    /// Ends every pending request. The first reason stands.
    pub(super) fn close(&self, why: &str) {
        let mut pending = lock(&self.pending);
        if self.why_closed().is_none() {
            self.closed.send_replace(Some(why.to_owned()));
        }
        let ended = std::mem::take(&mut *pending);
        drop(pending);
        for Pending { sent, answer, .. } in ended.into_values() {
            let error = if sent { SessionError::Lost } else { SessionError::NotSent };
            let _ = answer.send(Err(error(why.to_owned())));
        }
    }

    pub(super) fn why_closed(&self) -> Option<String> {
        self.closed.borrow().clone()
    }

    pub(super) async fn closed(&self) -> String {
        let _ = self.closed.subscribe().wait_for(Option::is_some).await;
        self.why_closed().unwrap_or_default()
    }

    /// Doubts the server until its next message, if it has sent none for `limit`.
    pub(super) fn suspect_if_silent_for(&self, limit: Duration) {
        let mut silence = lock(&self.silence);
        silence.suspect |= silence.since.elapsed() >= limit;
    }

    pub(super) fn is_suspect(&self) -> bool {
        lock(&self.silence).suspect
    }

    pub(super) fn heard(&self) {
        *lock(&self.silence) = Silence::begin();
    }

    /// Long messages are read one at a time, since the reading goes on if its caller leaves.
    pub(super) async fn turn_to_read(&self) -> OwnedMutexGuard<()> {
        Arc::clone(&self.reading).lock_owned().await
    }

    /// The server has answered a request with a JSON-RPC error.
    pub(super) fn refuse(&self, id: i64, error: JsonRef<'_>) {
        if let (Some(code), Some(pending)) = (error.at("code").as_i64(), lock(&self.pending).get(&id)) {
            _ = pending.error_code.set(code);
        }
        self.fail(id, self.refusal(error));
    }

    /// A JSON-RPC error, in words.
    pub(super) fn refusal(&self, error: JsonRef<'_>) -> SessionError {
        let [message, code, data] = pick(error, ["message", "code", "data"]);
        let mut text = message.as_str().map_or_else(|| error.to_string(), String::from);
        text.extend(code.as_i64().map(|code| format!(" (error {code})")));
        if !data.is_null() {
            text.extend([": ", data.text()]);
        }
        SessionError::Rpc(self.quote(&text))
    }

    /// What is wrong with a message of too many bytes.
    pub(super) fn oversize(&self) -> String {
        let limit = self.limits.message_bytes;
        format!("is larger than the limit of {limit} bytes (max_message_bytes); ask for less at a time")
    }

    pub(super) fn too_large(&self) -> SessionError {
        SessionError::Unreadable(self.oversize())
    }

    /// The server's own words as one bounded line, without the secrets that it was given.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        let end = text.floor_char_boundary(LONGEST_QUOTE);
        let words = text[..end].split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        if end < text.len() { line + "…" } else { line }
    }
}
