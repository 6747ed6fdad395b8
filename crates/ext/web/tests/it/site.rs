//! A loopback web server, and calls to it.

use std::net::SocketAddr;

use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Probe, json};
use toolyard_web::{STANDALONE_WEB_SEARCH, Web};

pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    server: Server,
}

impl Site {
    /// `answer` turns a path into a response. Each request takes a connection of its own.
    pub(crate) fn new(answer: impl Fn(&str) -> Response + Send + Sync + 'static) -> Self {
        let server = Server::start(move |request| answer(request.target()).header("connection", "close"));
        let server = server.unwrap();
        Self { address: server.address(), server }
    }

    pub(crate) fn of(content_type: &str, body: impl AsRef<[u8]>) -> Self {
        let response = page(content_type, body);
        Self::new(move |_| response.clone())
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn connections(&self) -> usize {
        self.server.connections()
    }

    pub(crate) fn web(&self) -> Web {
        Web::new().allow_address(self.address)
    }
}

/// It states no length, so the reader has to count.
pub(crate) fn page(content_type: &str, body: impl AsRef<[u8]>) -> Response {
    Response::new(200).header("content-type", content_type).chunk(body.as_ref())
}

pub(crate) fn redirect(target: &str) -> Response {
    Response::new(302).header("location", target)
}

pub(crate) fn probe(web: Web) -> Probe {
    Probe::new(Probe::agent().extension(web).feature(STANDALONE_WEB_SEARCH, true))
}

pub(crate) async fn open(probe: &Probe, url: &str) -> String {
    probe.call("web.run", json!({"open": [{"ref_id": url}]})).await.text().to_string()
}

#[track_caller]
pub(crate) fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text:.2000}");
}
