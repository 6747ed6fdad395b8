use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER, SERVER};
use reqwest::{Body, Response, StatusCode};
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use toolyard_base::lock;
use toolyard_extension_api::{ModelError, ModelErrorKind as Kind, telemetry};
use toolyard_retry::Retries;

use crate::classify::is_error;
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::limits::Limits;
use crate::provider::without_secrets;
use crate::quirks::Quirks;
use crate::services;

/// A server that has never answered is more likely misconfigured than restarting.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_millis(500);
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
/// How long an error's body, or what follows a response's last event, is read.
const TAIL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long after a response's last event the next request waits for its connection.
const REUSE_GRACE: Duration = Duration::from_millis(100);

const CHECK_PATIENCE: Duration = Duration::from_secs(10);

/// Sends requests to one endpoint, over connections that it keeps.
pub(crate) struct Transport {
    pub(crate) limits: Limits,
    endpoint: Endpoint,
    /// Set once the server has answered: its quirks, if it said what it is.
    answered_as: OnceLock<Option<Quirks>>,
    /// Whether the server has kept a response open past the grace. It is not waited for again.
    lingers: AtomicBool,
    /// Whether the server redirects requests. Only a body in one piece can be sent on.
    redirects: AtomicBool,
    draining: Mutex<Option<(Instant, JoinHandle<()>)>>,
}

impl Transport {
    pub(crate) fn new(endpoint: Endpoint, limits: Limits) -> Self {
        Self {
            limits,
            endpoint,
            answered_as: OnceLock::new(),
            lingers: false.into(),
            redirects: false.into(),
            draining: Mutex::default(),
        }
    }

    pub(crate) fn recognised(&self) -> Option<Quirks> {
        *self.answered_as.get()?
    }

    pub(crate) fn report(&self, failure: Failure) -> ModelError {
        self.endpoint.reporter.report(failure)
    }

    pub(crate) fn fit_to_show(&self, message: String) -> String {
        self.endpoint.reporter.fit_to_show(message)
    }

    /// Asks for the list of models, once. A server need not have one, so only a refused key counts against it.
    pub(crate) async fn check(&self) -> Result<(), ModelError> {
        let Endpoint { http, base, .. } = &self.endpoint;
        let mut url = base.clone();
        url.set_path(&format!("{}/models", base.path().trim_end_matches('/')));
        let answer = timeout(CHECK_PATIENCE, http.send(http.get(url))).await;
        let answer =
            answer.map_err(|_| Failure::silence(CHECK_PATIENCE)).and_then(|it| it.map_err(Failure::network));
        let response = answer.map_err(|failure| self.report(failure))?;
        // A key that may only ask models gets a 403 here.
        if response.status().is_success() || response.status() == StatusCode::FORBIDDEN {
            return Ok(());
        }
        let error = self.report(refusal(response).await);
        if error.kind() == Kind::Authentication { Err(error) } else { Ok(()) }
    }

    pub(crate) fn is_local(&self) -> bool {
        toolyard_http::is_local(&self.endpoint.base)
    }

    /// Posts `body` until a stream opens or the retries run out.
    pub(crate) async fn open(&self, body: Vec<Bytes>) -> Result<Response, ModelError> {
        self.await_connection().await;
        let started = Instant::now();
        let mut retries = Retries::new(self.limits.request_max_retries).jitter();
        loop {
            let (failure, server_says_retry) = match self.send(&body).await {
                Ok(response) if is_stream(&response) => return Ok(response),
                Ok(response) => {
                    let verdict = header(response.headers(), "x-should-retry").and_then(|v| v.parse().ok());
                    (refusal(response).await, verdict)
                }
                Err(failure) => (failure, None),
            };
            let error = self.report(failure);
            let never_reached = error.kind() == Kind::Unreachable && self.answered_as.get().is_none();
            let retry = retries.next(error.retry_after()).filter(|(_, wait)| {
                may_pass(&error, server_says_retry)
                    && !(never_reached && started.elapsed() + *wait > FIRST_CONTACT_PATIENCE)
            });
            let Some((_, wait)) = retry else { return Err(error) };
            // Outside the span, since the server's words may quote the request.
            tracing::warn!(parent: None, %error, ?wait, "retrying a model request");
            sleep(wait).await;
        }
    }

    async fn send(&self, pieces: &[Bytes]) -> Result<Response, Failure> {
        let length = pieces.iter().map(Bytes::len).sum();
        if !self.redirects.load(Relaxed) {
            let stream = futures::stream::iter(Vec::from(pieces).into_iter().map(Ok::<_, Infallible>));
            let response = self.post(Body::wrap_stream(stream), length).await?;
            if !matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
                return Ok(response);
            }
        }
        let response = self.post(pieces.concat().into(), length).await?;
        self.redirects.store(*response.url() != self.endpoint.url, Relaxed);
        Ok(response)
    }

    async fn post(&self, body: Body, length: usize) -> Result<Response, Failure> {
        let idle = self.limits.idle_timeout;
        let Endpoint { http, url, .. } = &self.endpoint;
        telemetry::note_server(url.host_str(), url.port_or_known_default());
        let request = http.send(http.post(url.clone()).header(CONTENT_LENGTH, length).body(body));
        let response =
            timeout(idle, request).await.map_err(|_| Failure::silence(idle))?.map_err(Failure::network)?;
        self.answered_as.get_or_init(|| services::signed(header(response.headers(), SERVER)?));
        Ok(response)
    }

    /// Reads the rest of a finished response in the background: only then can its connection be reused.
    pub(crate) fn drain(&self, rest: impl Future<Output = ()> + Send + 'static) {
        let task = tokio::spawn(async move {
            if timeout(TAIL_TIMEOUT, rest).await.is_ok() {
                // Lets the HTTP client's own task put the connection back in its pool.
                tokio::task::yield_now().await;
            }
        });
        *lock(&self.draining) = Some((Instant::now() + REUSE_GRACE, task));
    }

    async fn await_connection(&self) {
        let draining = lock(&self.draining).take();
        if let Some((deadline, task)) = draining
            && !self.lingers.load(Relaxed)
            && timeout_at(deadline, task).await.is_err()
        {
            self.lingers.store(true, Relaxed);
        }
    }
}

/// The server's word settles a refusal of no known kind, such as a conflict. It cannot undo a policy block or a spent quota.
fn may_pass(error: &ModelError, server_says_retry: Option<bool>) -> bool {
    match server_says_retry {
        Some(true) => error.is_transient() || error.kind() == Kind::InvalidRequest,
        Some(false) => false,
        None => error.is_transient(),
    }
}

fn header(headers: &HeaderMap, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Lenient, because small servers label their streams carelessly or not at all. The reader tells JSON from events.
fn is_stream(response: &Response) -> bool {
    let label = header(response.headers(), CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    response.status().is_success() && !label.starts_with("text/html")
}

async fn refusal(mut response: Response) -> Failure {
    let status = response.status();
    if status.is_redirection() {
        let target = without_secrets(header(response.headers(), LOCATION).unwrap_or_default());
        let detail =
            format!("it redirects to `{target}`, which is not followed; if you trust it, change base_url");
        return Failure::new(Kind::InvalidRequest, detail).with_status(status.as_u16());
    }
    let mut body = Vec::new();
    // The status says enough if the body does not come.
    let _ = timeout(TAIL_TIMEOUT, async {
        while body.len() < MAX_ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    })
    .await;
    let body: Value = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
    if status.is_success() && !is_error(body.get(0).unwrap_or(&body)) {
        return Failure::not_a_response();
    }
    let mut failure = Failure::from_server(Some(status.as_u16()), &body);
    failure.retry_after = retry_after(response.headers()).or(failure.retry_after);
    failure
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds =
        |text: &str, scale: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * scale).ok();
    header(headers, "retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header(headers, RETRY_AFTER)?;
        let date = || httpdate::parse_http_date(text).ok();
        seconds(text, 1.0).or_else(|| Some(date()?.duration_since(SystemTime::now()).unwrap_or_default()))
    })
}
