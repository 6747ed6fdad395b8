//! Streamable HTTP: a POST for each message, answered with JSON or an event stream.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use sse_stream::SseByteStream;
use tokio::sync::oneshot;
use toolyard_base::lock;
use toolyard_extension_api::Json;
use toolyard_http::{BodyError, Error, read_body};

use super::error::SessionError::{self, Lost, NotSent, Rpc};
use super::inbox::Inbox;
use super::incoming::deliver;
use super::outgoing::Outgoing;
use super::pause::Pause;
use super::revision::STATELESS;
use crate::auth::Pass;
use crate::remote::Remote;

const SESSION_ID: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";
/// Room for an event's field names, its id and comments.
const FRAMING: usize = 64 * 1024;
const LONGEST_ERROR_BODY: usize = 64 * 1024;
const MAX_FAILED_RESUMPTIONS: u32 = 3;
/// How often one request is signed again because the server has a new nonce.
const MAX_NONCES: u32 = 2;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Http {
    remote: Remote,
    inbox: Arc<Inbox>,
    version: Arc<Mutex<Option<&'static str>>>,
    session: Mutex<Option<HeaderValue>>,
    /// That of the last request.
    login: Mutex<Option<String>>,
}

enum Unanswered {
    Broken(Error),
    /// There is no token that the server takes.
    Barred(String),
    /// The session belongs to another login.
    Outdated,
}

/// Where and when a stream resumes.
#[derive(Default)]
struct Position {
    last_event: Option<HeaderValue>,
    retry: Option<Duration>,
}

impl Http {
    pub(super) fn new(remote: Remote, inbox: Arc<Inbox>, version: Arc<Mutex<Option<&'static str>>>) -> Self {
        Self { remote, inbox, version, session: Mutex::default(), login: Mutex::default() }
    }

    /// The host and port. The rest of the URL may hold a secret.
    pub(super) fn server(&self) -> Option<(String, u16)> {
        Some((self.remote.url.host_str()?.to_owned(), self.remote.url.port_or_known_default()?))
    }

    fn request(&self, method: Method, version: Option<&str>) -> RequestBuilder {
        let mut request = self.remote.client.request(method, self.remote.url.clone());
        if let Some(version) = version {
            request = request.header("mcp-protocol-version", version);
        }
        if let Some(session) = &*lock(&self.session) {
            request = request.header(SESSION_ID, session);
        }
        request
    }

    fn version(&self) -> Option<&'static str> {
        *lock(&self.version)
    }

    /// Sends a request with the login's token. The server has not run one that it challenges, so that goes again with a better one.
    async fn send(
        &self,
        method: &Method,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Response, Unanswered> {
        let Some(keeper) = &self.inbox.keeper else {
            return self.remote.client.send(request()).await.map_err(Unanswered::Broken);
        };
        let (mut pass, mut may_renew) = (keeper.pass().await.map_err(Unanswered::Barred)?, true);
        let mut nonces = 0;
        loop {
            self.adopt(&pass)?;
            let request =
                keeper.sign(request(), method, &self.remote.url, &pass).map_err(Unanswered::Barred)?;
            let response = self.remote.client.send(request).await.map_err(Unanswered::Broken)?;
            let Some(challenge) = keeper.heard(&response) else { return Ok(response) };
            if challenge.wants_nonce && nonces < MAX_NONCES {
                nonces += 1;
                continue;
            }
            pass = keeper.answer(&challenge, &pass, may_renew).await.map_err(|why| {
                Unanswered::Barred(format!("the server answered HTTP {}: {why}", response.status()))
            })?;
            may_renew = false;
        }
    }

    /// Another login may be another account, with other tools and no right to this session.
    fn adopt(&self, pass: &Pass) -> Result<(), Unanswered> {
        let is_other = *lock(&self.login) != pass.login && self.version().is_some();
        if is_other && lock(&self.session).is_some() {
            return Err(Unanswered::Outdated);
        }
        lock(&self.login).clone_from(&pass.login);
        if is_other {
            (self.inbox.on_tools_changed)();
        }
        Ok(())
    }

    /// Sends a message and, for a request, delivers what comes back.
    pub(super) async fn post(
        &self,
        Outgoing { json, id, method, headers }: Outgoing,
    ) -> Result<(), SessionError> {
        let method = method.unwrap_or_default();
        let version = if method == "server/discover" { Some(STATELESS) } else { self.version() };
        let request = || {
            let mut request = (self.request(Method::POST, version))
                .header(ACCEPT, "application/json, text/event-stream")
                .header(CONTENT_TYPE, "application/json");
            if version == Some(STATELESS) && !method.is_empty() {
                request = request.header("mcp-method", method);
                request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            }
            request.body(json.to_string())
        };
        if id.is_some_and(|id| !self.inbox.set_sent(id, true)) {
            return Ok(());
        }
        let had_session = lock(&self.session).is_some();
        let response = match self.send(&Method::POST, request).await {
            Ok(response) => response,
            Err(Unanswered::Broken(error)) if error.is_connect() => {
                return Err(self.disconnect(id, self.broken(&error)));
            }
            Err(Unanswered::Broken(error)) => return Err(Lost(self.broken(&error))),
            Err(Unanswered::Barred(why)) => return Err(NotSent(why)),
            Err(Unanswered::Outdated) => return Err(self.disconnect(id, "its login has changed".into())),
        };
        if had_session && response.status() == StatusCode::NOT_FOUND {
            return Err(self.disconnect(id, "the server has ended the session (HTTP 404)".into()));
        } else if !response.status().is_success() {
            let status = response.status();
            let error = self.refusal(response).await;
            // Servers modelled on the reference one answer 400 for a session that they do not know.
            let forgotten =
                status == StatusCode::BAD_REQUEST && error.to_string().to_lowercase().contains("session");
            return Err(if had_session && forgotten {
                self.disconnect(id, error.to_string())
            } else {
                error
            });
        }
        let Some(id) = id else { return Ok(()) };
        if method == "initialize" {
            *lock(&self.session) = response.headers().get(SESSION_ID).cloned();
        }
        if is_event_stream(&response) {
            return self.follow(response, id).await;
        }
        let body = self.body(response, self.inbox.limits.message_bytes).await?;
        deliver(body, &self.inbox, Some(id)).await;
        if self.inbox.waits_for(id) {
            return Err(Rpc(
                "the server's answer is not an MCP reply; check that the url is its MCP endpoint".into(),
            ));
        }
        Ok(())
    }

    /// Ends the session over a request that did not run. Other pending ones may have.
    fn disconnect(&self, id: Option<i64>, why: String) -> SessionError {
        // Before the handshake ends there is no session, and the other opening request may still succeed.
        if self.version().is_some() {
            if let Some(id) = id {
                self.inbox.set_sent(id, false);
            }
            self.inbox.close(&why);
        }
        NotSent(why)
    }

    /// Reads a request's stream, and resumes it until the reply comes.
    async fn follow(&self, first: Response, id: i64) -> Result<(), SessionError> {
        let (mut position, mut pause, mut failures) = (Position::default(), Pause::default(), 0);
        self.events(first, &mut position, Some(id)).await?;
        while self.inbox.waits_for(id) {
            let resumable = position.last_event.is_some() && self.version() != Some(STATELESS);
            if !resumable || failures == MAX_FAILED_RESUMPTIONS {
                return Err(Lost("the server's stream ended before its reply".into()));
            }
            pause.wait(position.retry).await;
            match self.get(&position).await {
                Ok(response) if is_event_stream(&response) => {
                    let before = position.last_event.clone();
                    self.events(response, &mut position, Some(id)).await?;
                    if position.last_event != before {
                        (pause, failures) = (Pause::default(), 0);
                    }
                }
                Ok(response)
                    if response.status() == StatusCode::NOT_FOUND && lock(&self.session).is_some() =>
                {
                    self.inbox.close("the server has ended the session (HTTP 404)");
                }
                _ => failures += 1,
            }
        }
        Ok(())
    }

    /// Keeps open the stream on which a 2025 server speaks unasked, if it offers one.
    pub(super) async fn listen(self: Arc<Self>, opened: oneshot::Sender<()>) {
        let (mut position, mut pause, mut opened) = (Position::default(), Pause::default(), Some(opened));
        let mut was_open = false;
        loop {
            let response = self.get(&position).await;
            opened.take();
            match response {
                Ok(response) if is_event_stream(&response) => {
                    if was_open && position.last_event.is_none() {
                        // Nothing replays a change that fell in the gap.
                        (self.inbox.on_tools_changed)();
                    }
                    was_open = true;
                    if self.events(response, &mut position, None).await.is_err() {
                        // Resuming would replay the oversized event.
                        position.last_event = None;
                    }
                }
                Ok(response) if response.status().is_server_error() => {}
                // The server still holds the stream that broke.
                Ok(response) if was_open && response.status() == StatusCode::CONFLICT => {}
                // If the session is gone, the next request finds out.
                Ok(_) | Err(Unanswered::Barred(_) | Unanswered::Outdated) => return,
                Err(Unanswered::Broken(_)) => {}
            }
            pause.wait(position.retry).await;
        }
    }

    async fn get(&self, position: &Position) -> Result<Response, Unanswered> {
        self.send(&Method::GET, || {
            let request = self.request(Method::GET, self.version()).header(ACCEPT, EVENT_STREAM);
            position.last_event.iter().fold(request, |request, last| request.header("last-event-id", last))
        })
        .await
    }

    /// Delivers events until the stream ends or breaks. Only an oversized event is an error.
    async fn events(
        &self,
        response: Response,
        position: &mut Position,
        request: Option<i64>,
    ) -> Result<(), SessionError> {
        let (unparsed, allowed) =
            (AtomicUsize::new(0), self.inbox.limits.message_bytes.saturating_add(FRAMING));
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            if unparsed.load(Relaxed) > allowed {
                return Err(io::Error::from(io::ErrorKind::FileTooLarge));
            }
            unparsed.fetch_add(chunk.len(), Relaxed);
            Ok(chunk)
        });
        let mut events = pin!(SseByteStream::new(chunks));
        while let Some(event) = events.next().await {
            let Ok(event) = event else {
                return if unparsed.load(Relaxed) > allowed { Err(self.inbox.too_large()) } else { Ok(()) };
            };
            unparsed.store(0, Relaxed);
            if let Some(id) = event.id {
                position.last_event = HeaderValue::try_from(id).ok().filter(|id| !id.is_empty());
            }
            position.retry = event.retry.map(Duration::from_millis).or(position.retry);
            match (event.data, event.event.as_deref()) {
                (Some(data), _) if data.len() > self.inbox.limits.message_bytes => {
                    return Err(self.inbox.too_large());
                }
                (Some(data), None | Some("" | "message")) => {
                    deliver(data.into_bytes(), &self.inbox, request).await
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn body(&self, mut response: Response, limit: usize) -> Result<Vec<u8>, SessionError> {
        read_body(&mut response, limit).await.map_err(|error| match error {
            BodyError::TooLarge => self.inbox.too_large(),
            BodyError::Broken(error) => Lost(self.broken(&error)),
        })
    }

    async fn refusal(&self, response: Response) -> SessionError {
        let status = response.status();
        let body = self.body(response, LONGEST_ERROR_BODY).await.unwrap_or_default();
        let json = Json::parse(&String::from_utf8_lossy(&body)).unwrap_or_default();
        let said = match json.at("error") {
            error if error.is_object() => match self.inbox.refusal(error) {
                demand @ SessionError::Demand(..) => return demand,
                refusal => refusal.to_string(),
            },
            _ if body.trim_ascii_start().starts_with(b"<") => String::new(),
            _ => self.inbox.quote(&String::from_utf8_lossy(&body)),
        };
        let unauthorized = match &self.remote.token_variable {
            Some(variable) => format!("; put a valid token in {variable}"),
            None => "; give it a valid token, or take the one in its settings out and log in".to_owned(),
        };
        let advice: &str = match status.as_u16() {
            401 => &unauthorized,
            300..=399 => {
                "; only 307 and 308 redirects within one origin are followed, so set url to the final address"
            }
            404 | 405 if self.version().is_none() => {
                "; check that the url is its streamable HTTP endpoint (the older HTTP+SSE transport is not supported)"
            }
            _ => "",
        };
        let said = if said.is_empty() { said } else { format!(": {said}") };
        let text = format!("the server answered HTTP {status}{said}{advice}");
        // A gateway's error says nothing of what the server behind it did.
        if status.is_server_error() && !json.at("error").is_object() { Lost(text) } else { Rpc(text) }
    }

    /// Names only the origin: a path or query may hold a secret.
    fn broken(&self, error: &Error) -> String {
        let what = if error.is_connect() { "cannot connect to" } else { "lost the connection to" };
        let cause = self.inbox.quote(&error.to_string());
        format!("{what} {}: {cause}", self.remote.url.origin().ascii_serialization())
    }

    pub(super) async fn end_session(&self) {
        if lock(&self.session).is_some() {
            let request = || self.request(Method::DELETE, self.version());
            _ = tokio::time::timeout(GOODBYE_TIMEOUT, self.send(&Method::DELETE, request)).await;
        }
    }
}

fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success()
        && kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}
