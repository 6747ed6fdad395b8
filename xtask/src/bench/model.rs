//! A scripted model server that times the program's side of each step.
//!
//! The testkit's servers copy and keep every request, and cannot tell when its first byte came. Here the responses are made
//! beforehand, and no body is parsed or copied, so even a debug build adds little but the system calls.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::api::{Api, Call};

pub(super) const MAX_REQUEST_BYTES: usize = 8 << 20;
const PATHS: [&str; 3] = ["/v1/responses", "/v1/chat/completions", "/v1/messages"];
const NOT_FOUND: &[u8] = b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n";

pub(super) struct Model {
    pub(super) address: SocketAddr,
    closed: Arc<AtomicBool>,
    /// Gets the turn when its last request has come, or else why a request could not be read.
    pub(super) ending: Receiver<Result<Turn>>,
}

/// A turn that waits for its last response, so that the program can be measured while it is still there.
pub(super) struct Turn {
    pub(super) first_request: Instant,
    /// From just before each response was written to the last byte of the next request.
    pub(super) steps: Vec<Duration>,
    pub(super) last_request: Vec<u8>,
    connection: TcpStream,
}

struct Script {
    responses: std::vec::IntoIter<Vec<u8>>,
    first_request: Option<Instant>,
    answered: Option<Instant>,
    steps: Vec<Duration>,
}

impl Model {
    /// Answers each request with the next calls.
    pub(super) fn start(api: Api, script: &[Vec<Call>]) -> Result<Self> {
        let responses = script.iter().enumerate().map(|(number, calls)| api.response(number, calls));
        let script = Arc::new(Mutex::new(Script {
            responses: responses.collect::<Vec<_>>().into_iter(),
            first_request: None,
            answered: None,
            steps: Vec::with_capacity(script.len()),
        }));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
        let (sender, ending) = mpsc::channel();
        let model = Self { address: listener.local_addr()?, closed: Arc::default(), ending };
        let closed = Arc::clone(&model.closed);
        thread::spawn(move || accept(&listener, &closed, &script, &sender));
        Ok(model)
    }

    pub(super) fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl Turn {
    pub(super) fn finish(&mut self, api: Api) -> Result<()> {
        let answer = api.response(self.steps.len(), &[]);
        self.connection.write_all(&answer).context("cannot send the last response")
    }
}

fn accept(
    listener: &TcpListener,
    closed: &AtomicBool,
    script: &Arc<Mutex<Script>>,
    ending: &Sender<Result<Turn>>,
) {
    for connection in listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst)) {
        let (script, ending) = (Arc::clone(script), ending.clone());
        thread::spawn(move || serve(connection, &script).transpose().map(|turn| ending.send(turn)));
    }
}

/// Gives `None` if the connection closes before the last request.
fn serve(mut connection: TcpStream, script: &Mutex<Script>) -> Result<Option<Turn>> {
    connection.set_nodelay(true)?;
    let mut buffer = vec![0; MAX_REQUEST_BYTES];
    while let Some(request) = read(&mut connection, &mut buffer)? {
        if !request.is_for_the_model {
            connection.write_all(NOT_FOUND)?;
            continue;
        }
        let mut script = script.lock().unwrap_or_else(PoisonError::into_inner);
        let first_request = *script.first_request.get_or_insert(request.received);
        let step = script.answered.map(|answered| request.received - answered);
        script.steps.extend(step);
        let Some(response) = script.responses.next() else {
            let (steps, last_request) = (std::mem::take(&mut script.steps), request.body.to_vec());
            return Ok(Some(Turn { first_request, steps, last_request, connection }));
        };
        script.answered = Some(Instant::now());
        connection.write_all(&response)?;
    }
    Ok(None)
}

pub(super) struct Request<'a> {
    is_for_the_model: bool,
    body: &'a [u8],
    received: Instant,
}

pub(super) fn read<'a>(connection: &mut TcpStream, buffer: &'a mut [u8]) -> Result<Option<Request<'a>>> {
    let (mut filled, mut head) = (0, None);
    loop {
        ensure!(filled < buffer.len(), "a request is over {MAX_REQUEST_BYTES} bytes");
        // A reset is one more way to hang up.
        let Ok(count @ 1..) = connection.read(&mut buffer[filled..]) else { return Ok(None) };
        let received = Instant::now();
        filled += count;
        if head.is_none() {
            head = Head::parse(&buffer[..filled])?;
        }
        if let Some(Head { is_for_the_model, body_start, body_end }) = head
            && filled >= body_end
        {
            return Ok(Some(Request { is_for_the_model, body: &buffer[body_start..body_end], received }));
        }
    }
}

#[derive(Clone, Copy)]
struct Head {
    is_for_the_model: bool,
    body_start: usize,
    body_end: usize,
}

impl Head {
    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(body_start) = request.parse(bytes)? else { return Ok(None) };
        let is_for_the_model =
            request.method == Some("POST") && request.path.is_some_and(|path| PATHS.contains(&path));
        let length = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        ensure!(length.is_some() || !is_for_the_model, "a request has no content-length");
        let length = str::from_utf8(length.map_or(b"0", |header| header.value))?.parse()?;
        Ok(Some(Self { is_for_the_model, body_start, body_end: body_start.saturating_add(length) }))
    }
}
