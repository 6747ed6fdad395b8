//! One request: its token, its size and its session, and then rmcp.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use toolyard_extension_api::{Json, JsonRef};

use super::table::{Key, Table};
use crate::exact::{self, Admitted};
use crate::handler::Handler;

pub(super) const PATH: &str = "/mcp";
const ISSUED: &str = "mcp-session-id";
const CHOSEN: &str = "toolyard-session";
/// Whoever guesses it has the session.
const MIN_CHOSEN_BYTES: usize = 16;

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

struct Refusal(StatusCode, Json);

impl Refusal {
    fn new(status: StatusCode, why: &str) -> Self {
        let code =
            if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        Self(status, exact::refusal(JsonRef::NULL, code, why))
    }

    fn into_response(self) -> Response {
        let mut response = Response::new(Full::from(self.1.to_string()).boxed());
        *response.status_mut() = self.0;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.0 == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub(super) struct Endpoint {
    inner: StreamableHttpService<Handler, LocalSessionManager>,
    table: Arc<Table>,
    token: Option<String>,
}

impl Endpoint {
    pub(super) fn new(
        handler: Handler,
        table: Arc<Table>,
        token: Option<String>,
        hosts: Vec<String>,
        origins: Vec<String>,
    ) -> Self {
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(hosts)
            .with_allowed_origins(origins)
            .with_json_response(true)
            .with_max_request_body_bytes(usize::MAX)
            .with_cancellation_token(table.service.setup.stop.clone());
        let inner =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::clone(&table.streams), config);
        Self { inner, table, token }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response {
        self.pass_on(request).await.unwrap_or_else(Refusal::into_response)
    }

    async fn pass_on(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        if head.uri.path() != PATH {
            return Err(Refusal::new(StatusCode::NOT_FOUND, &format!("MCP is served at {PATH}")));
        } else if self.token.as_ref().is_some_and(|token| !bears(&head.headers, token)) {
            return Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send the server's token, as `Authorization: Bearer TOKEN`",
            ));
        }
        let admitted = if head.method == Method::POST { Some(self.read(body).await?) } else { None };
        let message = admitted.map(|Admitted { text, input, .. }| {
            head.extensions.insert(input);
            text
        });
        let full = |error: rmcp::ErrorData| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, &error.message);
        let opens = !head.headers.contains_key(ISSUED)
            && message.as_ref().is_some_and(|message| message.at("method") == "initialize");
        let (session, visit) = match key(&head.headers)? {
            _ if opens => (Some(self.table.service.open(true).map_err(full)?), None),
            Some(key) => self.table.visit(key).map_err(full)?.unzip(),
            None => (None, None),
        };
        session.iter().for_each(|session| _ = head.extensions.insert(Arc::clone(session)));

        let (method, is_chosen) = (head.method.clone(), !head.headers.contains_key(ISSUED));
        let body = Full::<Bytes>::from(message.map(|message| message.to_string()).unwrap_or_default());
        let response = self.inner.handle(Request::from_parts(head, body)).await;
        // With no token, a page that is refused for its `Host` or `Origin` could otherwise take every seat.
        if self.token.is_none() && is_chosen && response.status() == StatusCode::FORBIDDEN {
            session.iter().for_each(|session| session.closed.cancel());
        }
        if let Some(session) = session.filter(|_| response.status().is_success()) {
            match (method, text(response.headers(), ISSUED)) {
                (Method::POST, Some(id)) if opens => self.table.insert(Key::Issued(id.into()), session),
                (Method::GET, _) => visit.iter().for_each(|visit| visit.listens()),
                (Method::DELETE, _) => session.closed.cancel(),
                _ => {}
            }
        }
        Ok(response.map(|body| {
            let unpacked = body.map_frame(move |frame| {
                let _until_the_end = &visit;
                frame.map_data(unpack)
            });
            unpacked.boxed()
        }))
    }

    async fn read(&self, mut body: Incoming) -> Result<Admitted, Refusal> {
        let limits = &self.table.service.setup.limits;
        let limit = limits.max_message_bytes;
        let oversized = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, exact::oversized(b"", b"", limit));
        let read = match body.size_hint().lower() > limit as u64 {
            true => Ok(Err(None)),
            false => {
                let whole =
                    tokio::time::timeout(limits.stall_timeout, Limited::new(&mut body, limit).collect())
                        .await;
                whole.map(|whole| whole.map_err(|error| (!error.is::<LengthLimitError>()).then_some(error)))
            }
        };
        let bytes = match read {
            Ok(Ok(whole)) => whole.to_bytes(),
            Ok(Err(None)) => {
                // A client that is still sending would meet a reset, and never read why.
                let rest = async move { while let Some(Ok(_)) = body.frame().await {} };
                tokio::spawn(tokio::time::timeout(limits.stall_timeout, rest));
                return Err(oversized());
            }
            Ok(Err(Some(error))) => {
                return Err(Refusal::new(StatusCode::BAD_REQUEST, &format!("the body broke off: {error}")));
            }
            Err(_) => {
                return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"));
            }
        };
        let admitted = exact::admit(bytes, limits.max_message_values).await;
        admitted.map_err(|refusal| Refusal(StatusCode::BAD_REQUEST, refusal))
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn key(headers: &HeaderMap) -> Result<Option<Key>, Refusal> {
    match (text(headers, ISSUED), text(headers, CHOSEN)) {
        (Some(id), _) => Ok(Some(Key::Issued(id.into()))),
        (None, Some(secret)) if secret.len() >= MIN_CHOSEN_BYTES => Ok(Some(Key::Chosen(secret.into()))),
        _ if headers.contains_key(CHOSEN) => {
            let why =
                format!("`Toolyard-Session` must be a secret of {MIN_CHOSEN_BYTES} ASCII characters or more");
            Err(Refusal::new(StatusCode::BAD_REQUEST, &why))
        }
        _ => Ok(None),
    }
}

/// Its time depends on the length of what was sent, and not on how much of that is right.
fn bears(headers: &HeaderMap, token: &str) -> bool {
    let Some((scheme, sent)) = text(headers, AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '))
    else {
        return false;
    };
    let sent = sent.trim_start();
    let pairs = sent.bytes().zip(token.bytes().cycle());
    let difference =
        pairs.fold(sent.len() ^ token.len(), |sum, (a, b)| std::hint::black_box(sum | usize::from(a ^ b)));
    difference == 0 && scheme.eq_ignore_ascii_case("bearer")
}

/// rmcp gives each JSON body, and each event of a stream, as one frame.
fn unpack(frame: Bytes) -> Bytes {
    let unpacked = str::from_utf8(&frame).ok().and_then(|text| {
        let start = text.find('{')?;
        let end = text[start..].find('\n').map_or(text.len(), |length| start + length);
        Some([&text[..start], exact::unpack(&text[start..end])?.text(), &text[end..]].concat())
    });
    unpacked.map_or(frame, Bytes::from)
}
