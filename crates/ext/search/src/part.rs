use std::fmt;
use std::sync::{Arc, OnceLock};

use toolyard_extension_api::ExtensionData;

use crate::Document;

/// Some of the documents of an index. Threads whose tools differ still have most of their parts in common.
///
/// Clones share the documents, and what has been derived from them.
#[derive(Clone)]
pub struct Part {
    documents: Arc<[Document]>,
    derived: ExtensionData,
}

impl Part {
    pub(crate) fn new(documents: Arc<[Document]>) -> Self {
        Self { documents, derived: ExtensionData::default() }
    }

    /// Its documents.
    pub fn documents(&self) -> &Arc<[Document]> {
        &self.documents
    }

    /// A value that depends on these documents alone, computed once for each type. Callers that race wait for it.
    pub fn derived<T: Send + Sync + 'static>(&self, derive: impl FnOnce(&[Document]) -> T) -> Arc<T> {
        let slot = self.derived.get_or_default::<OnceLock<Arc<T>>>();
        Arc::clone(slot.get_or_init(|| Arc::new(derive(&self.documents))))
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("documents", &self.documents.len()).finish_non_exhaustive()
    }
}
