//! What the ranker tells its host while it gets ready.

use std::fmt;

/// What the background thread is doing. It displays as a line for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HybridProgress {
    /// The model is being downloaded.
    #[non_exhaustive]
    Downloading {
        /// Bytes received.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// The tools that the cache lacks are being embedded.
    #[non_exhaustive]
    Embedding {
        /// Texts embedded.
        done: u64,
        /// Texts in all.
        total: u64,
    },
    /// The model or the cache cannot be used. Searches go on without it.
    #[non_exhaustive]
    Warning {
        /// The cause and what follows from it.
        message: String,
    },
}

impl fmt::Display for HybridProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Downloading { done, total } => {
                write!(f, "downloading the search model: {} of {} MB", done / 1_000_000, total / 1_000_000)
            }
            Self::Embedding { done, total } => write!(f, "embedding tools: {done} of {total}"),
            Self::Warning { message } => f.write_str(message),
        }
    }
}
