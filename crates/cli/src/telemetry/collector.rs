//! Carries an exporter's requests, with the proxies and CAs of every other client.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use toolyard::async_trait;
use toolyard_base::lock;
use toolyard_http::{Client, parse_url};

use super::variables::Destination;

/// A status after which the exporter does not try again.
const FINAL: u16 = 400;

/// Where one signal goes. Clones share it.
#[derive(Clone)]
pub(super) struct Collector(Arc<CollectorState>);

struct CollectorState {
    destination: Destination,
    /// Why the latest request failed.
    fault: Mutex<Option<String>>,
    is_exiting: AtomicBool,
}

impl Collector {
    pub(super) fn new(destination: Destination) -> Self {
        Self(Arc::new(CollectorState {
            destination,
            fault: Mutex::default(),
            is_exiting: AtomicBool::new(false),
        }))
    }

    pub(super) fn url(&self) -> &str {
        &self.0.destination.url
    }

    pub(super) fn fault(&self) -> Option<String> {
        lock(&self.0.fault).clone()
    }

    /// From now on a failure is final, so that a dead collector does not hold up the exit.
    pub(super) fn stop_retrying(&self) {
        self.0.is_exiting.store(true, Relaxed);
    }

    /// It runs on the SDK's own thread, and shares no runtime with the command: that one may be busy, or gone.
    fn post(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
        let (head, body) = request.into_parts();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let answer = runtime.block_on(async {
            let url = parse_url(self.url()).ok_or("its address is not an HTTP URL")?;
            let client = Client::builder(&url).build().map_err(|error| error.to_string())?;
            let sent = client.send(client.post(url).headers(head.headers).body(body));
            let response = tokio::time::timeout(self.0.destination.timeout, sent).await;
            let response =
                response.map_err(|_| "it did not answer in time")?.map_err(|error| error.to_string())?;
            // Its body is of no use, and could be of any size.
            let mut answer = Response::new(Bytes::new());
            (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
            Ok(answer)
        });
        // A look-up of the name may still hang.
        runtime.shutdown_background();
        answer
    }
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let answer = self.post(request);
        let fault = match &answer {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("the collector answered HTTP {}", answer.status())),
            Err(cause) => Some(format!("cannot reach the collector: {cause}")),
        };
        let is_final = fault.is_some() && self.0.is_exiting.load(Relaxed);
        *lock(&self.0.fault) = fault;
        if is_final { Ok(Response::builder().status(FINAL).body(Bytes::new())?) } else { Ok(answer?) }
    }
}

/// Its URL may hold a key.
impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector").finish_non_exhaustive()
    }
}
