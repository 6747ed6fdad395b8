//! <https://docs.searxng.org/dev/search_api.html>

use std::fmt;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use toolyard_extension_api::{async_trait, preview};

use super::service::Service;
use super::sites::Sites;
use super::{SearchBackend, SearchError, SearchHit, SearchQuery};

/// Searches through a SearXNG instance, which must have `json` among its `search.formats`.
#[derive(Clone)]
pub struct Searxng(Service);

impl Searxng {
    /// The instance at this address, such as `http://localhost:8888`. Nothing is sent until the first search.
    pub fn new(base_url: impl Into<String>) -> Self {
        Self(Service::new("SearXNG", base_url.into()))
    }
}

#[derive(Deserialize)]
struct Answer {
    results: Vec<Found>,
    /// Each is an engine's name and its trouble.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Found {
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
    #[serde(rename = "publishedDate")]
    published: Option<String>,
}

#[async_trait]
impl SearchBackend for Searxng {
    async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>, SearchError> {
        let sites = Sites::of(query)?;
        let q = sites.narrow(&as_text(&query.text));
        let mut parameters = vec![("q", q.as_str()), ("format", "json")];
        parameters.extend(query.recency_days.and_then(time_range).map(|range| ("time_range", range)));
        let answer: Answer = self.0.get(&["search"], &parameters, HeaderMap::new(), advice).await?;
        if answer.results.is_empty() && !answer.unresponsive_engines.is_empty() {
            let engines: Vec<_> =
                answer.unresponsive_engines.iter().map(|engine| engine.join(": ")).collect();
            let engines = preview(&engines.join(", "));
            return Err(self.0.error(format!("found nothing, and these engines failed: {engines}")));
        }
        let hits = answer.results.into_iter().filter_map(|found| {
            Some(SearchHit {
                url: found.url.filter(|url| sites.allow(url))?,
                title: found.title.unwrap_or_default(),
                snippet: found.content.unwrap_or_default(),
                published: found.published,
            })
        });
        Ok(hits.collect())
    }
}

/// Quotes the words that SearXNG would take as commands: `!engine`, `!!redirect`, `:language` and `<timeout`.
fn as_text(q: &str) -> String {
    let quote =
        |word: &str| if word.starts_with(['!', ':', '<']) { format!("\"{word}\"") } else { word.into() };
    q.split_whitespace().map(quote).collect::<Vec<_>>().join(" ")
}

/// The shortest documented range that covers so many days.
fn time_range(days: u32) -> Option<&'static str> {
    match days {
        0..=1 => Some("day"),
        2..=31 => Some("month"),
        32..=365 => Some("year"),
        _ => None,
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status {
        StatusCode::FORBIDDEN => "; its settings.yml must list `json` under `search.formats`",
        StatusCode::TOO_MANY_REQUESTS => {
            "; its limiter refuses clients that are not browsers, so waiting will not help. Its operator must turn \
             `server.limiter` and `server.public_instance` off in settings.yml, or add this machine's address to \
             `pass_ip` in limiter.toml"
        }
        _ => "",
    }
}

impl fmt::Debug for Searxng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Searxng").finish_non_exhaustive()
    }
}
