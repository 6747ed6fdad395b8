use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use toolyard_providers::Provider;
use toolyard_testkit::loopback::{self, Response};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) connection: usize,
    pub(crate) path: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
}

#[derive(Clone)]
pub(crate) struct Reply(pub(crate) Response);

impl Reply {
    pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self(Response::events(events))
    }

    pub(crate) fn chunks(chunks: impl IntoIterator<Item = String>) -> Self {
        Self(chunks.into_iter().fold(Response::event_stream(), Response::chunk))
    }

    /// `headers` are whole lines.
    pub(crate) fn status(status: u16, headers: &str, body: impl ToString) -> Self {
        let headers = headers.lines().map(|line| line.split_once(": ").unwrap());
        let head = headers.fold(Response::new(status), |head, (name, value)| head.header(name, value));
        Self(head.body(body.to_string()))
    }

    /// Leaves the response open for ever.
    pub(crate) fn unfinished(self) -> Self {
        Self(self.0.hang())
    }
}

/// Answers each POST with the next reply, and hangs up after the last. It serves until the test ends.
#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let record = Arc::clone(&requests);
        let server = loopback::Server::start_in_runtime(move |request| {
            if request.method() != "POST" {
                return Response::new(404);
            }
            record.lock().unwrap().push(Request {
                connection: request.connection(),
                path: request.target().into(),
                headers: request.headers().map(|(name, value)| (name.into(), value.into())).collect(),
                body: request.json(),
            });
            replies.lock().unwrap().pop_front().map_or_else(Response::hang_up, |reply| reply.0)
        });
        Self { url: format!("{}/v1", server.unwrap().detach()), requests }
    }

    pub(crate) fn provider(&self) -> Provider {
        Provider::new("test", &self.url)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
