//! <https://api-dashboard.search.brave.com/api-reference/web/search/get>

use std::fmt;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Deserialize;
use toolyard_extension_api::async_trait;

use super::service::Service;
use super::sites::Sites;
use super::{SearchBackend, SearchError, SearchHit, SearchQuery};

const NAME: &str = "Brave Search";
const MAX_CHARACTERS: usize = 400;
const MAX_WORDS: usize = 50;

/// Searches through the Brave Search API. The key appears in no error or debug output.
#[derive(Clone)]
pub struct Brave {
    service: Service,
    key: String,
}

impl Brave {
    /// Searches with this subscription token. Nothing is sent until the first search.
    pub fn new(key: impl Into<String>) -> Self {
        Self { service: Service::new(NAME, "https://api.search.brave.com/res/v1".into()), key: key.into() }
    }

    /// Sets the address before `/web/search`, in place of `https://api.search.brave.com/res/v1`.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { service: Service::new(NAME, url.into()), ..self }
    }

    fn headers(&self) -> Result<HeaderMap, SearchError> {
        let key = HeaderValue::from_str(self.key.trim()).ok().filter(|key| !key.is_empty());
        let mut key =
            key.ok_or_else(|| self.service.error("has a key that is empty or not one line of text"))?;
        key.set_sensitive(true);
        let mut headers = HeaderMap::new();
        headers.insert("x-subscription-token", key);
        Ok(headers)
    }
}

#[derive(Deserialize)]
struct Answer {
    /// Required, so that some other JSON is not taken for an empty result.
    #[serde(rename = "type")]
    _kind: String,
    /// Absent when nothing was found.
    web: Option<Section>,
}

#[derive(Deserialize)]
struct Section {
    results: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    url: String,
    title: String,
    description: Option<String>,
    page_age: Option<String>,
}

#[async_trait]
impl SearchBackend for Brave {
    async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>, SearchError> {
        let sites = Sites::of(query)?;
        let q = sites.narrow(&query.text);
        if q.chars().count() > MAX_CHARACTERS || q.split_whitespace().count() > MAX_WORDS {
            return Err(self.service.error(format!(
                "takes at most {MAX_CHARACTERS} characters and {MAX_WORDS} words, with the domains; shorten the query"
            )));
        }
        let mut parameters = vec![("q", q.as_str()), ("result_filter", "web"), ("text_decorations", "false")];
        parameters.extend(query.recency_days.and_then(freshness).map(|range| ("freshness", range)));
        let answer: Answer =
            self.service.get(&["web", "search"], &parameters, self.headers()?, advice).await?;
        let found =
            answer.web.into_iter().flat_map(|web| web.results).filter(|found| sites.allow(&found.url));
        let hits = found.map(|found| SearchHit {
            title: found.title,
            url: found.url,
            snippet: found.description.unwrap_or_default(),
            published: found.page_age,
        });
        Ok(hits.collect())
    }

    fn secrets(&self) -> Vec<String> {
        vec![self.key.clone()]
    }
}

/// The shortest named range that covers so many days.
fn freshness(days: u32) -> Option<&'static str> {
    match days {
        0..=1 => Some("pd"),
        2..=7 => Some("pw"),
        8..=31 => Some("pm"),
        32..=365 => Some("py"),
        _ => None,
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check the key and its plan",
        StatusCode::UNPROCESSABLE_ENTITY => "; it refused the key or the query",
        StatusCode::TOO_MANY_REQUESTS => "; wait, and send fewer searches at once",
        _ => "",
    }
}

impl fmt::Debug for Brave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Brave").finish_non_exhaustive()
    }
}
