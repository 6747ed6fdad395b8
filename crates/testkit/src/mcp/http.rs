//! The server on streamable HTTP, with one request for each connection.

use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, thread};

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use toolyard_base::lock;

use super::engine::{Engine, STATELESS, Sink, parse, raw_answer, script};
use super::folder::Folder;
use crate::Pause;
use crate::loopback::{Port, Request, Response, Step};

pub(super) fn listen(folder: Folder) -> io::Result<Port> {
    let engine = Arc::new(Engine::new(folder));
    Port::on_own_thread(Arc::new(move |request| {
        serve(&engine, request).unwrap_or_else(|_| Response::hang_up()).header("connection", "close")
    }))
}

/// The body of one response. It ends when the sender is taken, though the engine may still list it as a listener.
struct Stream(Mutex<Option<UnboundedSender<Step>>>);

impl Stream {
    fn open(head: Response) -> (Response, Arc<Self>) {
        let (response, sender) = head.fed();
        (response, Arc::new(Self(Mutex::new(Some(sender)))))
    }

    /// Runs `work` on a thread, and ends the body after it.
    fn feed(self: Arc<Self>, work: impl FnOnce(&Arc<dyn Sink>) -> io::Result<()> + Send + 'static) {
        thread::spawn(move || {
            let _ = work(&(Arc::clone(&self) as Arc<dyn Sink>));
            self.sender().take();
        });
    }

    fn sender(&self) -> MutexGuard<'_, Option<UnboundedSender<Step>>> {
        lock(&self.0)
    }

    fn push(&self, step: Step) -> io::Result<()> {
        let sent = self.sender().as_ref().and_then(|sender| sender.send(step).ok());
        sent.ok_or(io::ErrorKind::BrokenPipe.into())
    }
}

impl Sink for Stream {
    fn send_text(&self, message: &str) -> io::Result<()> {
        self.push(Step::Data(format!("event: message\ndata: {message}\n\n").into()))
    }

    fn is_closed(&self) -> bool {
        self.sender().as_ref().is_none_or(UnboundedSender::is_closed)
    }

    fn die(&self) {
        let _ = self.push(Step::Cut);
    }
}

/// The message with its `headers`. A request with no body gets a method such as `http/get`.
fn message(request: &Request) -> io::Result<Value> {
    let mut message = match request.body() {
        [] => json!({"method": format!("http/{}", request.method().to_lowercase())}),
        body => Some(parse(&String::from_utf8_lossy(body))?)
            .filter(Value::is_object)
            .ok_or(io::ErrorKind::InvalidData)?,
    };
    message["headers"] = request.headers().collect();
    Ok(message)
}

fn serve(engine: &Arc<Engine>, request: &Request) -> io::Result<Response> {
    let (engine, message) = (Arc::clone(engine), message(request)?);
    let description = engine.folder.description();
    if description["keep_texts"] == true && !request.body().is_empty() {
        engine.folder.record_text(&String::from_utf8_lossy(request.body()))?;
    }
    let method = message["method"].as_str().unwrap_or_default().to_owned();
    let stateless = description["protocol"] == STATELESS;
    let session = request.header("mcp-session-id").and_then(|id| id.parse::<u64>().ok());
    if session.is_some() && session <= description["forgotten"].as_u64() {
        engine.folder.record(&json!({"method": "http/refused", "request": message}))?;
        return Ok(Response::new(404));
    }
    if method == "http/get" && !stateless {
        let (response, stream) = Stream::open(Response::event_stream());
        // Before the record, so that a test which has seen the request can count on the stream.
        engine.listen(Arc::<Stream>::clone(&stream), json!({}));
        engine.folder.record(&message)?;
        stream.feed(move |sink| engine.hold(&method, &**sink));
        return Ok(response);
    }
    engine.folder.record(&message)?;
    engine.hear(&message);
    let challenge = |text: &str| Ok(Response::new(401).header("www-authenticate", format!("Bearer {text}")));
    if description["oauth"] == true {
        let host = request.header("host").unwrap_or_default();
        return challenge(&format!(
            "resource_metadata=\"http://{host}/.well-known/oauth-protected-resource\""
        ));
    }
    let bearer = description["bearer"].as_str().map(|token| format!("Bearer {token}"));
    if bearer.is_some() && request.header("authorization") != bearer.as_deref() {
        return challenge("error=\"invalid_token\"");
    }
    if let Some(status) = script(&description, &message).and_then(|does| does["status"].as_u64()) {
        return Ok(Response::new(status.try_into().map_err(io::Error::other)?));
    }
    let head = match method.as_str() {
        "http/get" => return Ok(Response::new(405)),
        "http/delete" => return Ok(Response::new(200)),
        "" if description["stall_replies"] == true => return Ok(Response::new(202).after(&Pause::new())),
        _ if message.get("id").is_none() || method.is_empty() => return Ok(Response::new(202)),
        "initialize" if !stateless => {
            Response::event_stream().header("mcp-session-id", engine.folder.received(&method).len())
        }
        _ if stateless && request.header("mcp-method") != Some(&method) => return Ok(Response::new(400)),
        _ if !stateless && session.is_none() => return Ok(Response::new(400)),
        _ => Response::event_stream(),
    };
    if description["plain_json"] == true
        && let Some(messages) = raw_answer(&description, &message)
    {
        return Ok(Response::new(200).header("content-type", "application/json").body(messages.concat()));
    }
    let (response, stream) = Stream::open(head);
    stream.feed(move |sink| {
        engine.answer(&message, sink).or_else(|error| match method.as_str() {
            "tools/call" => engine.folder.record(&json!({"method": "http/closed", "id": message["id"]})),
            _ => Err(error),
        })
    });
    Ok(response)
}
