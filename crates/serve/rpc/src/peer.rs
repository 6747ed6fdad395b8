use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use toolyard_agent::Pace;
use toolyard_base::lock;
use toolyard_extension_api::{Json, async_trait};

use crate::dialect::Dialect;
use crate::message::{RequestError, RpcError, read_object};
use crate::outbox::{Kind, Outbox};

/// The client, as the server speaks to it. Messages reach it in the order of these calls.
#[derive(Clone)]
pub struct Peer {
    outbox: Outbox,
    dialect: &'static Dialect,
    requests: Arc<Mutex<Requests>>,
}

#[derive(Default)]
struct Requests {
    next_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Json, RequestError>>>,
    closed: bool,
}

impl Peer {
    pub(crate) fn new(outbox: Outbox, dialect: &'static Dialect) -> Self {
        Self { outbox, dialect, requests: Arc::default() }
    }

    /// Queues a notification. It never waits, so it can be used while a call is being cancelled.
    pub fn send(&self, method: &str, params: impl Into<Json>) {
        self.push(Kind::Other, &[("method", &method.into()), ("params", &params.into())]);
    }

    /// Asks the client. Dropping the future forgets the request, and tells the client so.
    pub async fn request(&self, method: &str, params: Json) -> Result<Json, RequestError> {
        self.outbox.room().await;
        let (sender, answer) = oneshot::channel();
        let id = {
            let mut requests = self.requests();
            if requests.closed {
                return Err(RequestError::Closed);
            }
            let id = requests.next_id;
            requests.next_id += 1;
            requests.waiting.insert(id, sender);
            id
        };
        let _open = OpenRequest { peer: self, id, conversation: params.at(self.dialect.conversation).into() };
        self.push(Kind::Other, &[("id", &id.into()), ("method", &method.into()), ("params", &params)]);
        drop(params);
        answer.await.unwrap_or(Err(RequestError::Closed))
    }

    /// [`Self::request`], with the result read as an `R`.
    pub async fn ask<R: DeserializeOwned>(&self, method: &str, params: Json) -> Result<R, RequestError> {
        read_object(&self.request(method, params).await?, "its result").map_err(RequestError::Invalid)
    }

    /// Answers the client's request.
    pub fn reply(&self, id: &Json, result: impl Into<Json>) {
        self.push(Kind::Reply, &[("id", id), ("result", &result.into())]);
    }

    /// Fails the client's request.
    pub fn refuse(&self, id: &Json, error: RpcError) {
        self.push(Kind::Reply, &[("error", &error.into()), ("id", id)]);
    }

    /// Whether the client has fallen so far behind that passing news should be dropped.
    pub fn is_behind(&self) -> bool {
        self.outbox.is_full()
    }

    /// Hands an answer to its request. False if no request ever had this id; a late answer is only dropped.
    pub(crate) fn answer(&self, id: &Json, result: Result<Json, RequestError>) -> bool {
        let mut requests = self.requests();
        let Some(id) = id.view().as_u64().filter(|id| *id < requests.next_id) else { return false };
        if let Some(waiting) = requests.waiting.remove(&id) {
            _ = waiting.send(result);
        }
        true
    }

    /// Fails every request, open or to come.
    pub(crate) fn close(&self) {
        let mut requests = self.requests();
        requests.closed = true;
        requests.waiting.clear();
    }

    fn push(&self, kind: Kind, members: &[(&str, &Json)]) {
        if self.dialect.is_versioned {
            self.outbox.push(kind, &[&[("jsonrpc", &"2.0".into())], members].concat());
        } else {
            self.outbox.push(kind, members);
        }
    }

    fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.requests)
    }
}

#[async_trait]
impl Pace for Peer {
    async fn room(&self) {
        self.outbox.room().await;
    }
}

impl std::fmt::Debug for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Peer").finish_non_exhaustive()
    }
}

struct OpenRequest<'a> {
    peer: &'a Peer,
    id: u64,
    conversation: Json,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let unanswered = self.peer.requests().waiting.remove(&self.id).is_some();
        if unanswered {
            let (method, params) = (self.peer.dialect.withdrawal)(self.id.into(), self.conversation.clone());
            self.peer.send(method, params);
        }
    }
}
