//! Routes what a server sends, and knows which requests still wait.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rmcp::model::{CustomResult, RequestId, ServerJsonRpcMessage, ServerResult};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::mend::mend;
use super::{LastStderr, OnProgress, OnToolsChanged, Progress, SessionError, lock};

/// Shorter values are ordinary words, and hiding them would garble messages.
pub(super) const SHORTEST_SECRET: usize = 8;
const LONGEST_QUOTE: usize = 2000;

/// Never dropped under the lock: its listener may be the agent's last owner, and the agent's end closes this inbox.
struct Pending {
    sent: bool,
    progress: Option<OnProgress>,
    failure: oneshot::Sender<SessionError>,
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
    pub(super) limit: usize,
    pub(super) on_tools_changed: OnToolsChanged,
    pub(super) last_stderr: LastStderr,
    /// Turns true when the server acknowledges a subscription.
    pub(super) subscribed: watch::Sender<bool>,
    pending: Mutex<HashMap<i64, Pending>>,
    silence: Mutex<Silence>,
    closed: watch::Sender<Option<String>>,
    secrets: Vec<String>,
    service: mpsc::UnboundedSender<ServerJsonRpcMessage>,
}

impl Inbox {
    pub(super) fn new(
        limit: usize,
        mut secrets: Vec<String>,
        on_tools_changed: OnToolsChanged,
        last_stderr: LastStderr,
        service: mpsc::UnboundedSender<ServerJsonRpcMessage>,
    ) -> Self {
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let (subscribed, closed) = Default::default();
        Self {
            limit,
            on_tools_changed,
            last_stderr,
            subscribed,
            pending: Mutex::default(),
            silence: Mutex::new(Silence::begin()),
            closed,
            secrets,
            service,
        }
    }

    /// The receiver gets the request's failure, or closes when it is answered or forgotten.
    pub(super) fn register(&self, id: i64, progress: Option<OnProgress>) -> oneshot::Receiver<SessionError> {
        let (failure, receiver) = oneshot::channel();
        let mut pending = lock(&self.pending);
        match self.why_closed() {
            Some(why) => drop(failure.send(SessionError::NotSent(why))),
            None => drop(pending.insert(id, Pending { sent: false, progress, failure })),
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

    fn take(&self, id: i64) -> Option<Pending> {
        lock(&self.pending).remove(&id)
    }

    /// True if the server may be working on the request.
    pub(super) fn forget(&self, id: i64) -> bool {
        self.take(id).is_some_and(|pending| pending.sent)
    }

    pub(super) fn fail(&self, id: i64, error: SessionError) {
        if let Some(pending) = self.take(id) {
            let _ = pending.failure.send(error);
        }
    }

    /// Ends every pending request. The first reason stands.
    pub(super) fn close(&self, why: &str) {
        let mut pending = lock(&self.pending);
        if self.why_closed().is_none() {
            self.closed.send_replace(Some(why.to_owned()));
        }
        let ended = std::mem::take(&mut *pending);
        drop(pending);
        for Pending { sent, failure, .. } in ended.into_values() {
            let error = if sent { SessionError::Lost } else { SessionError::NotSent };
            let _ = failure.send(error(why.to_owned()));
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

    /// Takes a message or a batch. The error says why it is not JSON.
    pub(super) fn deliver(&self, bytes: &[u8]) -> Result<(), serde_json::Error> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend(text)))? {
            Value::Array(batch) => batch.into_iter().for_each(|message| self.route(message)),
            message => self.route(message),
        }
        Ok(())
    }

    fn route(&self, mut message: Value) {
        *lock(&self.silence) = Silence::begin();
        let params = &message["params"];
        match (message["method"].as_str(), reply_id(&message)) {
            (Some("notifications/progress"), _) => self.progress(params),
            (Some("notifications/tools/list_changed"), _) => (self.on_tools_changed)(),
            (Some("notifications/subscriptions/acknowledged"), _) => drop(self.subscribed.send_replace(true)),
            (Some("notifications/cancelled"), _) if *self.subscribed.borrow() => {
                if let Some(id) = number(&params["requestId"]) {
                    self.fail(id, SessionError::Lost("the server cancelled the request".into()));
                }
            }
            (Some(_), _) if !message["id"].is_null() => match serde_json::from_value(message) {
                Ok(request) => drop(self.service.send(request)),
                Err(error) => tracing::debug!(%error, "skipped a malformed request from an MCP server"),
            },
            (None, Some(id)) if !message["error"].is_null() => self.fail(id, self.refusal(&message["error"])),
            (None, Some(id)) => {
                if self.take(id).is_some() {
                    let result = ServerResult::CustomResult(CustomResult(message["result"].take()));
                    let _ = self.service.send(ServerJsonRpcMessage::response(result, RequestId::Number(id)));
                }
            }
            _ => tracing::debug!(text = self.quote(&message.to_string()), "skipped an MCP server's message"),
        }
    }

    /// Runs as the notice is read, so progress stays in order and ahead of the result.
    fn progress(&self, params: &Value) {
        let listener =
            number(&params["progressToken"]).and_then(|id| lock(&self.pending).get(&id)?.progress.clone());
        if let (Some(listener), Some(progress)) = (listener, params["progress"].as_f64()) {
            let message = params["message"].as_str().map(str::to_owned);
            listener(Progress { progress, total: params["total"].as_f64(), message });
        }
    }

    /// A JSON-RPC error, in words.
    pub(super) fn refusal(&self, error: &Value) -> SessionError {
        let mut text = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        if let Some(code) = error["code"].as_i64() {
            text = format!("{text} (error {code})");
        }
        if !error["data"].is_null() {
            text = format!("{text}: {}", error["data"]);
        }
        SessionError::Rpc(self.quote(&text))
    }

    pub(super) fn too_large(&self) -> SessionError {
        SessionError::Rpc(format!(
            "the server's reply is larger than the limit of {} bytes (max_message_bytes); ask for less at a time",
            self.limit
        ))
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

/// The request that a message answers, if it is a reply.
pub(super) fn reply_id(message: &Value) -> Option<i64> {
    message.get("result").or(message.get("error")).and_then(|_| number(&message["id"]))
}

/// Some servers echo a number as a string.
fn number(id: &Value) -> Option<i64> {
    id.as_i64().or_else(|| id.as_str()?.parse().ok())
}
