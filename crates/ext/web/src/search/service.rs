//! One GET that answers in JSON. The host chose the address, so the guard on pages does not apply.

use std::error::Error;
use std::sync::Arc;

use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, StatusCode, redirect};
use rustls_platform_verifier::BuilderVerifierExt;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use toolyard_extension_api::serde_json;
use url::{Host, Url};

use super::SearchError;

const MAX_ANSWER_BYTES: usize = 10 << 20;

/// Its errors quote neither the address nor the answer: either may hold a key.
#[derive(Clone)]
pub(super) struct Service {
    name: &'static str,
    base_url: String,
    client: OnceCell<Client>,
}

impl Service {
    pub(super) fn new(name: &'static str, base_url: String) -> Self {
        Self { name, base_url, client: OnceCell::new() }
    }

    pub(super) fn error(&self, problem: impl std::fmt::Display) -> SearchError {
        SearchError::new(format!("{} {problem}", self.name))
    }

    /// `advice` says what a failing status means at this service.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        parameters: &[(&str, &str)],
        headers: HeaderMap,
        advice: fn(StatusCode) -> &'static str,
    ) -> Result<T, SearchError> {
        let mut url =
            self.url(path).ok_or_else(|| self.error("has a base URL that is not an http(s) URL"))?;
        url.query_pairs_mut().extend_pairs(parameters);
        let client = self.client.get_or_try_init(|| async { client(&url) }).await;
        let client = client.map_err(|error| self.error(format!("has no HTTP client: {error}")))?;
        let request = client.get(url).header(ACCEPT, "application/json").headers(headers);
        let mut response = request.send().await.map_err(|error| self.broken(error))?;
        let status = response.status();
        if !status.is_success() {
            let advice = match status {
                StatusCode::TOO_MANY_REQUESTS => "; wait, and send fewer searches at once",
                _ if status.is_redirection() => "; redirects are not followed, so correct the base URL",
                _ => advice(status),
            };
            return Err(self.error(format!("answered {status}{advice}")));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            if body.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(self.error(format!("sent more than the limit of {MAX_ANSWER_BYTES} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&body)
            .map_err(|_| self.error("did not answer with search results in JSON; check the base URL"))
    }

    fn url(&self, path: &[&str]) -> Option<Url> {
        let mut url =
            Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(path);
        Some(url)
    }

    fn broken(&self, error: reqwest::Error) -> SearchError {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        self.error(format!("did not answer: {}", causes.last().unwrap_or(&error)))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
fn client(url: &Url) -> Result<Client, Box<dyn Error + Send + Sync>> {
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?;
    let tls = match url.scheme() {
        "https" => tls.with_platform_verifier()?,
        _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
    };
    // A redirect would carry the key's header to another server.
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.with_no_client_auth())
        .user_agent(concat!("toolyard/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    let local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    Ok(if local { builder.no_proxy() } else { builder }.build()?)
}
