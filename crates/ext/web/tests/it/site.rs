//! A loopback web server, and calls to it.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolyard_testkit::{Probe, json};
use toolyard_web::{STANDALONE_WEB_SEARCH, Web};

pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Site {
    /// `answer` turns a path into a whole response.
    pub(crate) fn new(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let connections = Arc::clone(&site.connections);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                connections.fetch_add(1, Ordering::SeqCst);
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let _ = stream.write_all(&answer(head[0].split(' ').nth(1).unwrap()));
            }
        });
        site
    }

    pub(crate) fn of(content_type: &str, body: impl AsRef<[u8]>) -> Self {
        let response = page(content_type, body);
        Self::new(move |_| response.clone())
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub(crate) fn web(&self) -> Web {
        Web::new().allow_address(self.address)
    }
}

pub(crate) fn page(content_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n").as_bytes(), body.as_ref()].concat()
}

pub(crate) fn redirect(target: &str) -> Vec<u8> {
    format!("HTTP/1.1 302 Found\r\nLocation: {target}\r\n\r\n").into()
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
