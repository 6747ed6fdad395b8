//! `[search]`.
//!
//! # Keys
//!
//! - `search.ranker` (string; `"lexical"`): Or `"hybrid"`, in a build with `--features hybrid-search`.
//! - `search.model_dir` (path; a download): The hybrid ranker's model, by absolute path.
//! - `search.learn` (boolean; true): Whether the search learns from use.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolyard::search::{Document, Finder, Lexical, Search};

use crate::config::Warn;
use crate::error::ConfigError;
use crate::keys::Keys;

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    #[default]
    Lexical,
    Hybrid,
}

/// Where the search keeps what it learns, unless it is told not to.
pub(crate) fn take_learning(keys: &mut Keys, home: &Path) -> Result<Option<PathBuf>, ConfigError> {
    Ok(keys.take("search.learn")?.unwrap_or(true).then(|| home.join("search")))
}

/// The configured ranker, not yet started: a hybrid one may begin with a download.
pub(crate) enum Ranking {
    Lexical,
    #[cfg(feature = "hybrid-search")]
    Hybrid {
        model_dir: Option<PathBuf>,
        cache_dir: PathBuf,
    },
}

impl Ranking {
    #[cfg_attr(
        not(feature = "hybrid-search"),
        allow(unused_variables, reason = "only embeddings are cached")
    )]
    pub(crate) fn take(keys: &mut Keys, home: &Path) -> Result<Self, ConfigError> {
        let model_dir: Option<PathBuf> = keys.take("search.model_dir")?;
        if model_dir.as_ref().is_some_and(|folder| !folder.is_absolute()) {
            return Err(keys.invalid(&["search", "model_dir"], "expected the absolute path of a folder"));
        }
        match keys.take("search.ranker")?.unwrap_or_default() {
            Choice::Lexical => Ok(Self::Lexical),
            #[cfg(feature = "hybrid-search")]
            Choice::Hybrid => Ok(Self::Hybrid { model_dir, cache_dir: home.join("cache").join("search") }),
            #[cfg(not(feature = "hybrid-search"))]
            Choice::Hybrid => Err(keys.invalid(
                &["search", "ranker"],
                "this build has no hybrid ranker; use \"lexical\", or get one that has with \
                 `cargo install --path crates/cli --features hybrid-search`",
            )),
        }
    }

    /// For an agent, which never waits for embeddings.
    pub(crate) fn search(&self) -> Search {
        match self {
            Self::Lexical => Search::new(),
            #[cfg(feature = "hybrid-search")]
            Self::Hybrid { model_dir, cache_dir } => {
                Search::new().ranker(hybrid::builder(model_dir.as_deref(), cache_dir).build())
            }
        }
    }

    /// Blocks until the ranker gives its final answers.
    #[cfg_attr(not(feature = "hybrid-search"), allow(unused_variables, reason = "only embeddings take time"))]
    pub(crate) fn finder(
        &self,
        documents: Vec<Document>,
        progress: impl Fn(&str) + Send + 'static,
        warn: &Warn,
    ) -> Result<Finder, ConfigError> {
        match self {
            Self::Lexical => Ok(Finder::new(&Lexical::new(), documents)),
            #[cfg(feature = "hybrid-search")]
            Self::Hybrid { model_dir, cache_dir } => hybrid::finder(
                hybrid::builder(model_dir.as_deref(), cache_dir),
                documents,
                progress,
                warn.clone(),
            ),
        }
    }
}

#[cfg(feature = "hybrid-search")]
mod hybrid {
    use std::path::Path;

    use toolyard::search::{Document, Finder, Hybrid, HybridBuilder, HybridProgress};

    use crate::config::Warn;
    use crate::error::ConfigError;

    pub(super) fn builder(model_dir: Option<&Path>, cache_dir: &Path) -> HybridBuilder {
        model_dir.into_iter().fold(Hybrid::builder().cache_dir(cache_dir), HybridBuilder::model_dir)
    }

    pub(super) fn finder(
        builder: HybridBuilder,
        documents: Vec<Document>,
        progress: impl Fn(&str) + Send + 'static,
        warn: Warn,
    ) -> Result<Finder, ConfigError> {
        let show = move |step: &HybridProgress| match step {
            HybridProgress::Warning { message, .. } => warn(message),
            _ => progress(&step.to_string()),
        };
        let hybrid = builder.on_progress(show).build();
        let finder = Finder::new(&hybrid, documents);
        // The listener has given the cause.
        let ready = tokio::runtime::Handle::current().block_on(hybrid.ready());
        ready.map(|()| finder).map_err(|_| {
            ConfigError::new(
                "the hybrid ranker has no embeddings; pass `-c search.ranker=lexical` to do without",
            )
        })
    }
}
