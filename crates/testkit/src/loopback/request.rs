use std::fmt;

use hyper::body::Bytes;
use hyper::http::request::Parts;
use serde_json::Value;

/// A request that a [`Server`](super::Server) received.
#[derive(Clone)]
pub struct Request {
    connection: usize,
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Bytes,
}

impl Request {
    pub(super) fn new(connection: usize, head: &Parts, body: Bytes) -> Self {
        let headers = head.headers.iter();
        let headers = headers
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect();
        Self { connection, method: head.method.to_string(), target: head.uri.to_string(), headers, body }
    }

    /// The connection that carried it, counted from 0.
    pub fn connection(&self) -> usize {
        self.connection
    }

    /// Such as `GET`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path and the query. A proxy is sent the whole URL, or with `CONNECT` a host and a port.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Every header, named in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The whole body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as JSON. Null if it is none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Leaves the query and the headers out, since they may hold a key.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({} bytes)", self.method, self.path(), self.body.len())
    }
}
