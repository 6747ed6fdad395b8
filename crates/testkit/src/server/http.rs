//! As much HTTP/1.1 as a model client uses.

use std::io;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Frame;
use crate::reply::Refusal;

const MAX_HEAD_KIB: usize = 64;
const MAX_BODY_MIB: usize = 256;

pub(super) struct Incoming {
    /// The method and the path.
    pub(super) target: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
}

impl Incoming {
    pub(super) fn asks_to_close(&self) -> bool {
        self.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

/// An I/O error from any method means that the connection is over.
pub(super) struct Connection {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Connection {
    pub(super) fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, unread: Vec::new() })
    }

    pub(super) async fn read(&mut self) -> io::Result<Result<Incoming, Refusal>> {
        let refuse = |status, message: String| Ok(Err(Refusal { status, ..Refusal::invalid(message) }));
        let (start, mut incoming) = loop {
            match head(&self.unread) {
                Ok(Some(head)) => break head,
                Ok(None) if self.unread.len() <= MAX_HEAD_KIB << 10 => self.fill().await?,
                Ok(None) => return refuse(431, format!("the headers are over {MAX_HEAD_KIB} KiB")),
                Err(error) => return refuse(400, format!("the request is not HTTP: {error}")),
            }
        };
        let length = incoming.header("content-length").unwrap_or("0").parse::<usize>();
        let end = match (length, incoming.header("transfer-encoding")) {
            (Ok(length), None) if length <= MAX_BODY_MIB << 20 => start + length,
            (Ok(_), None) => return refuse(413, format!("the body is over {MAX_BODY_MIB} MiB")),
            _ => return refuse(411, "the request needs a numeric Content-Length".into()),
        };
        if incoming.header("expect").is_some() {
            self.stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await?;
        }
        while self.unread.len() < end {
            self.fill().await?;
        }
        incoming.body = self.unread.drain(..end).skip(start).collect();
        Ok(Ok(incoming))
    }

    pub(super) async fn refuse(&mut self, refusal: &Refusal, body: &Value) -> io::Result<()> {
        // The standard header has whole seconds. Clients of the OpenAI APIs read the exact one first.
        let wait = refusal.error.retry_after().map(|wait| {
            let milliseconds = wait.as_millis();
            format!("retry-after: {}\r\nretry-after-ms: {milliseconds}\r\n", milliseconds.div_ceil(1000))
        });
        let (status, wait, body) = (refusal.status, wait.unwrap_or_default(), body.to_string());
        let response = format!(
            "HTTP/1.1 {status} Refused\r\ncontent-type: application/json\r\n{wait}content-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.stream.write_all(response.as_bytes()).await
    }

    pub(super) async fn stream(&mut self, frames: Vec<Frame>) -> io::Result<()> {
        let mut unsent =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                .to_owned();
        for frame in frames {
            match frame {
                Frame::Data(data) => unsent.push_str(&format!("{:x}\r\n{data}\r\n", data.len())),
                Frame::Pause(pause) => {
                    self.stream.write_all(std::mem::take(&mut unsent).as_bytes()).await?;
                    tokio::select! {
                        biased;
                        () = pause.wait() => {}
                        error = self.closed() => return Err(error),
                    }
                }
                Frame::Cut => {
                    self.stream.write_all(unsent.as_bytes()).await?;
                    return Err(io::ErrorKind::ConnectionAborted.into());
                }
            }
        }
        unsent.push_str("0\r\n\r\n");
        self.stream.write_all(unsent.as_bytes()).await
    }

    async fn closed(&mut self) -> io::Error {
        loop {
            if let Err(error) = self.fill().await {
                return error;
            }
        }
    }

    async fn fill(&mut self) -> io::Result<()> {
        self.unread.reserve(16 << 10);
        match self.stream.read_buf(&mut self.unread).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }
}

/// The length of the head and the request without its body, once the whole head has come.
fn head(bytes: &[u8]) -> Result<Option<(usize, Incoming)>, httparse::Error> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes)? else { return Ok(None) };
    let target = format!("{} {}", request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let headers = request.headers.iter();
    let headers =
        headers.map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into())).collect();
    Ok(Some((length, Incoming { target, headers, body: Vec::new() })))
}
