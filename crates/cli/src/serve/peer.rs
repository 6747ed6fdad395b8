//! The client, as the server speaks to it. Messages reach it in the order of these calls.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use toolyard::Json;

use super::lock;
use super::message::RpcError;
use super::outbox::{Kind, Outbox};
use crate::paced::Pace;

#[derive(Clone)]
pub(crate) struct Peer {
    pub(super) outbox: Outbox,
    requests: Arc<Mutex<Requests>>,
}

#[derive(Default)]
struct Requests {
    next_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Json, RequestError>>>,
    closed: bool,
}

/// Why a request has no result.
#[derive(Debug)]
pub(crate) enum RequestError {
    /// The client answered with an error that has this message.
    Refused(String),
    /// The answer cannot be taken, for this reason.
    Invalid(String),
    /// The client's input has ended.
    Closed,
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(message) => write!(f, "the client answered with an error: {message}"),
            Self::Invalid(fault) => write!(f, "the client's reply was invalid: {fault}"),
            Self::Closed => f.write_str("the client disconnected before it answered"),
        }
    }
}

impl Peer {
    pub(super) fn new(outbox: Outbox) -> Self {
        Self { outbox, requests: Arc::default() }
    }

    /// Queues a notification. It never waits, so it can be used while a call is being cancelled.
    pub(crate) fn send(&self, method: &str, params: impl Into<Json>) {
        self.outbox.push(Kind::Other, &[("method", &method.into()), ("params", &params.into())]);
    }

    /// Asks the client. Dropping the future forgets the request, and tells the client so.
    pub(crate) async fn request(&self, method: &str, params: Json) -> Result<Json, RequestError> {
        self.outbox.room().await;
        let (sender, answer) = oneshot::channel();
        let id = {
            let mut requests = lock(&self.requests);
            if requests.closed {
                return Err(RequestError::Closed);
            }
            let id = requests.next_id;
            requests.next_id += 1;
            requests.waiting.insert(id, sender);
            id
        };
        let _open = OpenRequest { peer: self, id, thread_id: params.at("threadId").into() };
        self.outbox.push(Kind::Other, &[("id", &id.into()), ("method", &method.into()), ("params", &params)]);
        drop(params);
        answer.await.unwrap_or(Err(RequestError::Closed))
    }

    pub(super) fn reply(&self, id: &Json, result: impl Into<Json>) {
        self.outbox.push(Kind::Reply, &[("id", id), ("result", &result.into())]);
    }

    pub(super) fn refuse(&self, id: &Json, error: RpcError) {
        self.outbox.push(Kind::Reply, &[("error", &error.into()), ("id", id)]);
    }

    /// Hands an answer to its request. False if no request ever had this id; a late answer is only dropped.
    pub(super) fn answer(&self, id: &Json, result: Result<Json, RequestError>) -> bool {
        let mut requests = lock(&self.requests);
        let Some(id) = id.view().as_u64().filter(|id| *id < requests.next_id) else { return false };
        if let Some(waiting) = requests.waiting.remove(&id) {
            _ = waiting.send(result);
        }
        true
    }

    /// Fails every request, open or to come.
    pub(super) fn close(&self) {
        let mut requests = lock(&self.requests);
        requests.closed = true;
        requests.waiting.clear();
    }
}

struct OpenRequest<'a> {
    peer: &'a Peer,
    id: u64,
    thread_id: Json,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let unanswered = lock(&self.peer.requests).waiting.remove(&self.id).is_some();
        if unanswered {
            self.peer.send(
                "serverRequest/resolved",
                Json::object([("requestId", self.id.into()), ("threadId", self.thread_id.clone())]),
            );
        }
    }
}
