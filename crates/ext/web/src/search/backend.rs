//! What a search service has to provide.

use toolyard_extension_api::async_trait;

/// A service that answers `search_query`.
///
/// ```
/// use toolyard_extension_api::async_trait;
/// use toolyard_web::{SearchBackend, SearchError, SearchHit, SearchQuery};
///
/// struct Handbook;
///
/// #[async_trait]
/// impl SearchBackend for Handbook {
///     async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>, SearchError> {
///         let hit = SearchHit::new("Leave", "https://handbook.example/leave").with_snippet("How to book leave.");
///         Ok(query.text.contains("leave").then_some(hit).into_iter().collect())
///     }
/// }
/// ```
#[async_trait]
pub trait SearchBackend: Send + Sync + 'static {
    /// The hits, best first. Finding nothing is not an error.
    ///
    /// It needs no time limit of its own: the future is dropped at [`Web::timeout`](crate::Web::timeout).
    async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>, SearchError>;

    /// Its keys, to be masked in outputs.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// One search.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchQuery {
    /// The words to search for.
    pub text: String,
    /// Prefer pages from the last so many days.
    pub recency_days: Option<u32>,
    /// Only pages of these domains and their subdomains. Empty means any.
    pub domains: Vec<String>,
}

impl SearchQuery {
    /// A search with no filter.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), recency_days: None, domains: Vec::new() }
    }

    /// Sets [`recency_days`](Self::recency_days).
    #[must_use]
    pub fn with_recency_days(mut self, days: impl Into<Option<u32>>) -> Self {
        self.recency_days = days.into();
        self
    }

    /// Sets [`domains`](Self::domains).
    #[must_use]
    pub fn with_domains(mut self, domains: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.domains = domains.into_iter().map(Into::into).collect();
        self
    }
}

/// A page that a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchHit {
    /// The page's title.
    pub title: String,
    /// Its address.
    pub url: String,
    /// A short extract. It may be empty.
    pub snippet: String,
    /// When it was published, as the service spells it.
    pub published: Option<String>,
}

impl SearchHit {
    /// A hit with no extract or date.
    pub fn new(title: impl Into<String>, url: impl Into<String>) -> Self {
        Self { title: title.into(), url: url.into(), snippet: String::new(), published: None }
    }

    /// Sets [`snippet`](Self::snippet).
    #[must_use]
    pub fn with_snippet(mut self, snippet: impl Into<String>) -> Self {
        self.snippet = snippet.into();
        self
    }

    /// Sets [`published`](Self::published).
    #[must_use]
    pub fn with_published(mut self, published: impl Into<String>) -> Self {
        self.published = Some(published.into());
        self
    }
}

/// Why a search failed, or a back end could not be set up. The model reads the message, so it must hold no key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SearchError(String);

impl SearchError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}
