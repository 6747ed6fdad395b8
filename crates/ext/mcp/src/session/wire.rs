//! One round trip and its cancellation, on either transport.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::pending;
use tokio::time::timeout;
use toolyard_extension_api::Json;

use super::http::Http;
use super::inbox::Inbox;
use super::outgoing::{Backlog, Outgoing, Params};
use super::revision::{STATELESS, request_meta};
use super::stdio::Stdio;
use super::{OnProgress, SessionError, lock};

pub(super) const CLOSED: &str = "the connection was closed";
/// How long an HTTP server has to accept a message that needs no answer.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);

/// What travels beside a request.
#[derive(Clone, Default)]
pub(super) struct Extras {
    pub(super) progress: Option<OnProgress>,
    pub(super) headers: Vec<(String, String)>,
    /// Where the calling thread works.
    pub(super) folder: Option<PathBuf>,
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

    /// Gives the result, which is an object. Dropping the future cancels the request.
    pub(super) async fn request(
        &self,
        method: &'static str,
        mut params: Params,
        Extras { progress, headers, .. }: Extras,
    ) -> Result<Json, SessionError> {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let mut meta = Params::new();
        if self.is_stateless() || method == "server/discover" {
            meta = request_meta(self.inbox.project.capabilities());
        }
        meta.extend(progress.is_some().then(|| ("progressToken", id.into())));
        params.extend((!meta.is_empty()).then(|| ("_meta", Json::object(meta))));
        let message = Outgoing { headers, ..Outgoing::request(id, method, params) };

        let answer = self.inbox.register(id, method == "tools/list", progress);
        let _waiting = CancelOnDrop { wire: self, id, method };
        let exchange = async {
            if let Err(error) = self.send(message).await {
                self.inbox.fail(id, error);
            }
            pending().await
        };
        let result = tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|_| Err(SessionError::Lost(CLOSED.into())))?,
            never = exchange => never,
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
