use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolyard_providers::Provider;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) connection: usize,
    pub(crate) path: String,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
}

/// The pieces of a response, each written by itself.
#[derive(Clone)]
pub(crate) struct Reply(Vec<String>);

impl Reply {
    pub(crate) fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::chunks(events.into_iter().map(|event| format!("data: {event}\n\n")))
    }

    pub(crate) fn chunks(chunks: impl IntoIterator<Item = String>) -> Self {
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
        let chunks =
            chunks.into_iter().chain([String::new()]).map(|text| format!("{:x}\r\n{text}\r\n", text.len()));
        Self([head.to_owned()].into_iter().chain(chunks).collect())
    }

    /// `headers` are whole lines.
    pub(crate) fn status(status: u16, headers: &str, body: impl ToString) -> Self {
        let body = body.to_string();
        Self(vec![format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())])
    }

    /// Leaves the response open for ever.
    pub(crate) fn unfinished(mut self) -> Self {
        self.0.pop();
        self
    }
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) url: String,
    replies: Arc<Mutex<VecDeque<Reply>>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub(crate) async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            replies: Arc::new(Mutex::new(replies.into_iter().collect())),
            requests: Arc::default(),
        };
        let shared = server.clone();
        tokio::spawn(async move {
            for connection in 0.. {
                tokio::spawn(shared.clone().serve(connection, listener.accept().await.unwrap().0));
            }
        });
        server
    }

    pub(crate) fn provider(&self) -> Provider {
        Provider::new("test", &self.url)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    async fn serve(self, connection: usize, mut socket: TcpStream) -> Option<()> {
        socket.set_nodelay(true).unwrap();
        let mut bytes = Vec::new();
        while socket.read_buf(&mut bytes).await.ok()? > 0 {
            let Some(request) = parse(connection, &bytes) else { continue };
            bytes.clear();
            self.requests.lock().unwrap().push(request);
            let reply = self.replies.lock().unwrap().pop_front()?;
            for piece in reply.0 {
                socket.write_all(piece.as_bytes()).await.ok()?;
                tokio::task::yield_now().await;
            }
        }
        None
    }
}

fn parse(connection: usize, bytes: &[u8]) -> Option<Request> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = head.parse(bytes).unwrap() else { return None };
    let headers = head.headers.iter().map(|h| (h.name.to_owned(), String::from_utf8_lossy(h.value).into()));
    let body = serde_json::from_slice(&bytes[length..]).ok()?;
    Some(Request { connection, path: head.path?.to_owned(), headers: headers.collect(), body })
}
