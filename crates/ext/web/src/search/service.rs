//! One GET that answers in JSON. The host chose the address, so the guard on pages does not apply.

use reqwest::StatusCode;
use reqwest::header::{ACCEPT, HeaderMap};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use toolyard_extension_api::serde_json;
use toolyard_http::{BodyError, Client, parse_url, read_body};
use url::Url;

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
        let client = self.client.get_or_try_init(|| async { Client::builder(&url).build() }).await;
        let client = client.map_err(|error| self.error(format!("has no HTTP client: {error}")))?;
        let request = client.get(url).header(ACCEPT, "application/json").headers(headers);
        let mut response = client.send(request).await.map_err(|error| self.broken(&error))?;
        let status = response.status();
        if !status.is_success() {
            let advice = if status.is_redirection() {
                "; redirects are not followed, so correct the base URL"
            } else {
                advice(status)
            };
            return Err(self.error(format!("answered {status}{advice}")));
        }
        let body = read_body(&mut response, MAX_ANSWER_BYTES).await.map_err(|error| match error {
            BodyError::TooLarge => {
                self.error(format!("sent more than the limit of {MAX_ANSWER_BYTES} bytes"))
            }
            BodyError::Broken(error) => self.broken(&error),
        })?;
        serde_json::from_slice(&body)
            .map_err(|_| self.error("did not answer with search results in JSON; check the base URL"))
    }

    fn url(&self, path: &[&str]) -> Option<Url> {
        let mut url = parse_url(&self.base_url)?;
        url.path_segments_mut().ok()?.pop_if_empty().extend(path);
        Some(url)
    }

    fn broken(&self, error: &toolyard_http::Error) -> SearchError {
        self.error(format!("did not answer: {error}"))
    }
}
