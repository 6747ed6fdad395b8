//! What a connection knows: which requests still wait, when the server last spoke, and why it ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::{Notify, OwnedMutexGuard, oneshot, watch};
use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::{Json, JsonRef};

use super::Project;
use super::error::SessionError;
use super::limits::Limits;
use super::listeners::{LastStderr, OnProgress, OnToolsChanged};
use super::outgoing::Backlog;
use super::questions::{Asked, QuestionQueue};
use crate::auth::Keeper;
use crate::json::pick;

pub(super) const PAGE_FIRST: i64 = -32042;
const UNSUPPORTED_REVISION: i64 = -32022;

type Answer = Result<Json, SessionError>;

/// Never dropped under the lock: its listener may be the agent's last owner, and the agent's end closes this inbox.
struct Pending {
    sent: bool,
    is_listing: bool,
    progress: Option<OnProgress>,
    questions: Option<QuestionQueue>,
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
    pub(super) keeper: Option<Arc<Keeper>>,
    /// The questions that the server may still withdraw, by the text of their ids.
    asked: Mutex<HashMap<String, Weak<Notify>>>,
    reading: Arc<tokio::sync::Mutex<()>>,
}

impl Inbox {
    pub(super) fn new(
        limits: Limits,
        project: Project,
        secrets: Vec<String>,
        keeper: Option<Arc<Keeper>>,
        on_tools_changed: OnToolsChanged,
        last_stderr: LastStderr,
        replies: Backlog,
    ) -> Self {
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
            keeper,
            asked: Mutex::default(),
            reading: Arc::default(),
        }
    }

    pub(super) fn register(
        &self,
        id: i64,
        is_listing: bool,
        progress: Option<OnProgress>,
        questions: Option<QuestionQueue>,
        error_code: Arc<OnceLock<i64>>,
    ) -> oneshot::Receiver<Answer> {
        let (answer, receiver) = oneshot::channel();
        let mut pending = lock(&self.pending);
        match self.why_closed() {
            Some(why) => drop(answer.send(Err(SessionError::NotSent(why)))),
            None => drop(
                pending
                    .insert(id, Pending { sent: false, is_listing, progress, questions, error_code, answer }),
            ),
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

    /// Takes a question to the call on whose stream it came. One that came on none may be any call's, so it is asked
    /// only if they are all of one thread. False if no call is there to take it.
    pub(super) fn hand_over(&self, id: JsonRef<'_>, params: JsonRef<'_>, stream: Option<i64>) -> bool {
        let (latest, is_certain) = {
            let pending = lock(&self.pending);
            let calls =
                pending.iter().filter(|(id, call)| call.sent && stream.is_none_or(|stream| stream == **id));
            let mut queues = calls.filter_map(|(id, call)| Some((id, call.questions.as_ref()?)));
            let Some((_, latest)) = queues.clone().max_by_key(|(id, _)| **id) else { return false };
            (latest.clone(), queues.all(|(_, other)| other.thread == latest.thread))
        };
        let (question, handle) =
            Asked::new(id.into(), is_certain.then(|| params.into()), self.replies.clone());
        if latest.queue.try_send(question).is_ok() {
            let mut asked = lock(&self.asked);
            asked.retain(|_, handle| handle.strong_count() > 0);
            asked.insert(id.text().into(), handle);
        }
        true
    }

    pub(super) fn withdraw(&self, id: JsonRef<'_>) {
        if let Some(question) = lock(&self.asked).remove(id.text()).as_ref().and_then(Weak::upgrade) {
            question.notify_one();
        }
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
        match code.as_i64() {
            Some(PAGE_FIRST | UNSUPPORTED_REVISION) => SessionError::Demand(self.quote(&text), error.into()),
            _ => SessionError::Rpc(self.quote(&text)),
        }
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
        let tokens = self.keeper.iter().flat_map(|keeper| keeper.secrets());
        crate::quote::quote(text, tokens.chain(self.secrets.iter().cloned()).collect())
    }
}
