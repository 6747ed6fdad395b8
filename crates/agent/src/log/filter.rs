use std::path::Path;

use toolyard_thread::ThreadSummary;

/// Which threads a list is to have. By default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadFilter {
    /// Only those with this parent. `Some(None)` asks for those that have none.
    pub parent: Option<Option<String>>,
    /// Only those that last worked in this folder.
    pub folder: Option<String>,
    /// Only this many, of those that were written last.
    pub limit: Option<usize>,
}

impl ThreadFilter {
    /// The threads that are nobody's children.
    pub fn roots() -> Self {
        Self { parent: Some(None), ..Self::default() }
    }

    /// The threads that work for the one of this id.
    pub fn children_of(id: impl Into<String>) -> Self {
        Self { parent: Some(Some(id.into())), ..Self::default() }
    }

    /// Narrows it to a folder.
    #[must_use]
    pub fn with_folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().to_string_lossy().into()), ..self }
    }

    /// Narrows it to the latest.
    #[must_use]
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub(crate) fn admits(&self, thread: &ThreadSummary) -> bool {
        self.parent.as_ref().is_none_or(|parent| *parent == thread.parent)
            && (self.folder.is_none() || self.folder == thread.folder)
    }
}
