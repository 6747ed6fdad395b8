//! The server on streamable HTTP, with one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use super::engine::{Engine, STATELESS, Sink, script};
use super::folder::{Folder, POLL};

#[derive(Debug)]
pub(super) struct Listener {
    pub(super) address: SocketAddr,
    stop: Arc<AtomicBool>,
}

impl Listener {
    pub(super) fn start(folder: Folder) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let listener = Self { address: socket.local_addr()?, stop: Arc::default() };
        let (engine, stop) = (Arc::new(Engine::new(folder)), Arc::clone(&listener.stop));
        thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !stop.load(Ordering::Acquire)) {
                let engine = Arc::clone(&engine);
                thread::spawn(move || {
                    let stream = Arc::new(Stream(stream));
                    let _ = serve(&engine, &stream);
                    stream.die();
                });
            }
        });
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

struct Stream(TcpStream);

impl Stream {
    fn head(&self, status: u64, headers: &str) -> io::Result<()> {
        (&self.0)
            .write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n{headers}\r\n").as_bytes())
    }

    fn empty(&self, status: u64, headers: &str) -> io::Result<()> {
        self.head(status, &format!("content-length: 0\r\n{headers}"))
    }

    /// The message with its `headers`. A request with no body gets a method such as `http/get`.
    fn read(&self) -> io::Result<Value> {
        let mut reader = BufReader::new(&self.0);
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let headers = request.headers.iter();
        let headers: Value =
            headers.map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value))).collect();
        let mut message = match headers["content-length"].as_str().and_then(|length| length.parse().ok()) {
            Some(length @ 1..) => serde_json::from_reader(reader.take(length))?,
            _ => json!({"method": format!("http/{}", request.method.unwrap_or_default().to_lowercase())}),
        };
        message["headers"] = headers;
        Ok(message)
    }
}

impl Sink for Stream {
    fn send(&self, message: &Value) -> io::Result<()> {
        (&self.0).write_all(format!("event: message\ndata: {message}\n\n").as_bytes())
    }

    fn is_closed(&self) -> bool {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        match self.0.set_read_timeout(Some(POLL)).and_then(|()| self.0.peek(&mut [0])) {
            Ok(count) => count == 0,
            Err(error) => !matches!(error.kind(), WouldBlock | TimedOut | Interrupted),
        }
    }

    fn die(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

fn serve(engine: &Engine, stream: &Arc<Stream>) -> io::Result<()> {
    const EVENTS: &str = "content-type: text/event-stream\r\n";
    stream.0.set_nodelay(true)?;
    let message = stream.read()?;
    let (description, headers) = (engine.folder.description(), &message["headers"]);
    let method = message["method"].as_str().unwrap_or_default();
    let stateless = description["protocol"] == STATELESS;
    let sink: Arc<dyn Sink> = Arc::<Stream>::clone(stream);
    let session = headers["mcp-session-id"].as_str().and_then(|id| id.parse::<u64>().ok());
    let forgotten = session.is_some() && session <= description["forgotten"].as_u64();
    if method == "http/get" && !stateless && !forgotten {
        // Before the record, so that a test which has seen the request can count on the stream.
        stream.head(200, EVENTS)?;
        engine.listen(sink, json!({}));
        engine.folder.record(&message)?;
        return engine.hold(method, &**stream);
    }
    if forgotten {
        engine.folder.record(&json!({"method": "http/refused", "request": message}))?;
        return stream.empty(404, "");
    }
    engine.folder.record(&message)?;
    if description["oauth"] == true {
        let metadata = format!("http://{}/.well-known/oauth-protected-resource", stream.0.local_addr()?);
        return stream.empty(401, &format!("www-authenticate: Bearer resource_metadata=\"{metadata}\"\r\n"));
    }
    if description["bearer"]
        .as_str()
        .is_some_and(|token| headers["authorization"] != format!("Bearer {token}"))
    {
        return stream.empty(401, "www-authenticate: Bearer error=\"invalid_token\"\r\n");
    }
    if let Some(status) = script(&description, &message).and_then(|does| does["status"].as_u64()) {
        return stream.empty(status, "");
    }
    match method {
        "http/get" => return stream.empty(405, ""),
        "http/delete" => return stream.empty(200, ""),
        _ if message.get("id").is_none() || method.is_empty() => return stream.empty(202, ""),
        "initialize" if !stateless => {
            let session = engine.folder.received(method).len();
            stream.head(200, &format!("{EVENTS}mcp-session-id: {session}\r\n"))?;
        }
        _ if stateless && headers["mcp-method"] != method => return stream.empty(400, ""),
        _ if !stateless && session.is_none() => return stream.empty(400, ""),
        _ => stream.head(200, EVENTS)?,
    }
    engine.answer(&message, &sink).or_else(|error| match method {
        "tools/call" => engine.folder.record(&json!({"method": "http/closed", "id": message["id"]})),
        _ => Err(error),
    })
}
