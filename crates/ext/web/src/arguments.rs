//! What the model sends. The doc comments are the descriptions that it reads.

use schemars::JsonSchema;
use serde::Deserialize;

/// Declares the arguments with and without `search_query`. `#[serde(flatten)]` would let unknown fields through.
macro_rules! arguments {
    ($name:ident { $($search:tt)* }) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($search)*
            /// Pages to read.
            pub(crate) open: Option<Vec<Open>>,
            /// Links to follow.
            pub(crate) click: Option<Vec<Click>>,
            /// Text to look for in pages.
            pub(crate) find: Option<Vec<Find>>,
            /// How much to return. The default is medium.
            pub(crate) response_length: Option<Length>,
        }
    };
}

arguments!(PagesOnly {});
arguments!(Run {
    /// Web searches.
    pub(crate) search_query: Option<Vec<Search>>,
});

impl From<PagesOnly> for Run {
    fn from(PagesOnly { open, click, find, response_length }: PagesOnly) -> Self {
        Self { search_query: None, open, click, find, response_length }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Search {
    /// The words to search for.
    pub(crate) q: String,
    /// Prefer pages from the last so many days.
    pub(crate) recency: Option<u32>,
    /// Only pages of these domains.
    pub(crate) domains: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Open {
    /// The page's URL.
    pub(crate) ref_id: String,
    /// The first line to show. Without it, the page is fetched afresh.
    pub(crate) lineno: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Click {
    /// The URL of the page that has the link.
    pub(crate) ref_id: String,
    /// The link's number: 3 for `[text](3)`.
    pub(crate) id: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Find {
    /// The page's URL.
    pub(crate) ref_id: String,
    /// Plain text. Case and spacing are ignored.
    pub(crate) pattern: String,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Length {
    Short,
    #[default]
    Medium,
    Long,
}

impl Length {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Short => 4_000,
            Self::Medium => 16_000,
            Self::Long => 40_000,
        }
    }
}
