use std::sync::Arc;

use toolyard_extension_api::EventKind;

use crate::{Document, Part};

/// A way to score tools against a query. Exact names, ties and limits are the job of the [`Finder`](crate::Finder).
///
/// Implement `index_parts`, and keep the work on each part in `Part::derived`. With `index` alone, each different
/// set of tools is indexed whole.
pub trait Ranker: Send + Sync + 'static {
    /// Indexes one set of tools, when it is first searched. It runs off the async runtime, and may block.
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index>;

    /// Indexes the documents of these parts as one set. By default they all go to [`Self::index`].
    ///
    /// A thread with a deferred tool of its own has a set of its own. If the work on each part is kept in
    /// [`Part::derived`], that thread pays only for its own part.
    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        self.index(match parts {
            [part] => Arc::clone(part.documents()),
            parts => parts.iter().flat_map(|part| part.documents().iter().cloned()).collect(),
        })
    }

    /// Whether to index tools as soon as they are planned, on another thread, and not at their first search.
    fn is_eager(&self) -> bool {
        false
    }

    /// Progress and warnings for the host. They are asked for after each `tool_search`, and go out with that call.
    fn events(&self) -> Vec<EventKind> {
        Vec::new()
    }
}

impl<R: Ranker + ?Sized> Ranker for Arc<R> {
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
        (**self).index(documents)
    }

    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        (**self).index_parts(parts)
    }

    fn is_eager(&self) -> bool {
        (**self).is_eager()
    }

    fn events(&self) -> Vec<EventKind> {
        (**self).events()
    }
}

/// What a [`Ranker`] has made of one set of tools.
pub trait Index: Send + Sync + 'static {
    /// A score for each document, in their order. Higher is better, and only a score above zero is a match.
    ///
    /// It runs off the async runtime, and may block.
    fn scores(&self, query: &str) -> Vec<f32>;
}
