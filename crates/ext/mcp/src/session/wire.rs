//! One round trip and its cancellation, on either transport.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures::future::pending;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::Json;
use toolyard_extension_api::telemetry::{McpPeer, McpSpan, trace_fields};
use tracing::Instrument;

use super::error::SessionError;
use super::http::Http;
use super::inbox::Inbox;
use super::listeners::OnProgress;
use super::outgoing::{Backlog, Outgoing, Params};
use super::questions::{self, MAX_QUESTIONS, QuestionQueue};
use super::revision::{STATELESS, request_meta};
use super::stdio::Stdio;
use crate::elicitation::Asker;
use crate::json::off_worker;

pub(super) const CLOSED: &str = "the connection was closed";
/// A request that stays open for as long as its connection.
pub(super) const LISTEN: &str = "subscriptions/listen";
/// How long an HTTP server has to accept a message that needs no answer.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);

/// What travels beside a request.
#[derive(Clone, Default)]
pub(super) struct Extras {
    pub(super) progress: Option<OnProgress>,
    pub(super) headers: Vec<(String, String)>,
    /// Where the calling thread works.
    pub(super) folder: Option<PathBuf>,
    pub(super) asker: Option<Arc<Asker>>,
}

pub(super) enum Link {
    Stdio(Stdio),
    Http(Arc<Http>),
}

pub(super) struct Wire {
    pub(super) inbox: Arc<Inbox>,
    pub(super) link: Link,
    /// The revision in use, once it is agreed.
    pub(super) version: Arc<Mutex<Option<&'static str>>>,
    /// Apart from the inbox's replies, so that no flood of requests crowds them out.
    pub(super) cancels: Backlog,
    pub(super) last_id: AtomicI64,
}

impl Wire {
    pub(super) fn is_http(&self) -> bool {
        matches!(self.link, Link::Http(_))
    }

    fn is_stateless(&self) -> bool {
        *lock(&self.version) == Some(STATELESS)
    }

    pub(super) fn peer(&self) -> McpPeer {
        let server = match &self.link {
            Link::Stdio(_) => None,
            Link::Http(http) => http.server(),
        };
        McpPeer { version: *lock(&self.version), server }
    }

    /// Gives the result, which is an object. Dropping the future cancels the request.
    pub(super) async fn request(
        &self,
        method: &'static str,
        params: Params,
        extras: Extras,
    ) -> Result<Json, SessionError> {
        let (id, code) = (self.last_id.fetch_add(1, Relaxed) + 1, Arc::<OnceLock<i64>>::default());
        let tool = || params.iter().find(|(key, _)| *key == "name")?.1.view().as_str().map(String::from);
        let traced =
            (method != LISTEN).then(|| McpSpan::begin(method, id, || (self.peer(), tool()))).flatten();
        let span = traced.as_ref().map_or_else(tracing::Span::none, McpSpan::span);
        let result = self.exchange(id, method, params, extras, Arc::clone(&code)).instrument(span).await;
        if let Some(traced) = traced {
            match &result {
                Ok(result) => {
                    let result = result.clone();
                    traced.end(
                        off_worker(result.text().len(), move || result.at("isError").text() == "true").await,
                    )
                }
                Err(SessionError::NotSent(_)) => traced.fail(None, "not_sent"),
                Err(SessionError::Lost(_)) => traced.fail(None, "lost"),
                Err(_) => traced.fail(code.get().copied(), "invalid_response"),
            }
        }
        result
    }

    /// `code` gets that of the server's error.
    async fn exchange(
        &self,
        id: i64,
        method: &'static str,
        mut params: Params,
        Extras { progress, headers, asker, .. }: Extras,
        code: Arc<OnceLock<i64>>,
    ) -> Result<Json, SessionError> {
        let mut meta = Params::new();
        if self.is_stateless() || method == "server/discover" {
            meta = request_meta(self.inbox.project.capabilities());
        }
        meta.extend(progress.is_some().then(|| ("progressToken", id.into())));
        meta.extend(trace_fields().into_iter().map(|(name, value)| (name, value.into())));
        params.extend((!meta.is_empty()).then(|| ("_meta", Json::object(meta))));
        let message = Outgoing { headers, ..Outgoing::request(id, method, params) };

        let (queue, asked) = tokio::sync::mpsc::channel(MAX_QUESTIONS);
        let for_questions = asker.as_ref().map(|asker| QuestionQueue { thread: asker.thread(), queue });
        let answer = self.inbox.register(id, method == "tools/list", progress, for_questions, code);
        let _waiting = CancelOnDrop { wire: self, id, method };
        let exchange = async {
            if let Err(error) = self.send(message).await {
                self.inbox.fail(id, error);
            }
            pending().await
        };
        let asking = async {
            if let Some(asker) = &asker {
                Box::pin(questions::serve(asker, asked)).await;
            }
            pending().await
        };
        let result = tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|_| Err(SessionError::Lost(CLOSED.into())))?,
            never = exchange => never,
            never = asking => never,
        };
        if !result.view().is_object() {
            return Err(SessionError::Rpc(format!("the server's result for {method} is not a JSON object")));
        }
        Ok(result)
    }

    /// Sends a notification or a reply. If the server minds, the next request says so.
    pub(super) async fn tell(&self, message: Outgoing) {
        if self.is_http() {
            _ = timeout(ACCEPT_TIMEOUT, self.send(message)).await;
        } else {
            _ = self.send(message).await;
        }
    }

    async fn send(&self, message: Outgoing) -> Result<(), SessionError> {
        match &self.link {
            Link::Stdio(stdio) => {
                stdio.send(message).await;
                Ok(())
            }
            Link::Http(http) => Box::pin(http.post(message)).await,
        }
    }
}

struct CancelOnDrop<'a> {
    wire: &'a Wire,
    id: i64,
    method: &'static str,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let Self { wire, id, method } = *self;
        let is_running = wire.inbox.forget(id);
        // An opening request must not be cancelled, and stateless HTTP cancels by closing the response.
        let needs_no_word =
            matches!(method, "initialize" | "server/discover") || (wire.is_http() && wire.is_stateless());
        if is_running && !needs_no_word {
            let params = vec![("requestId", id.into()), ("reason", "the client no longer waits".into())];
            wire.cancels.offer(Outgoing::notification("notifications/cancelled", params));
        }
    }
}
