//! Ties what is kept beside a thread's log to the thread's life.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard::goal::Goals;
use toolyard::patch::Undo;
use toolyard::threads::{StoredLog, Tail, ThreadFilter};
use toolyard::{LogError, ThreadLog, ThreadStore, async_trait};

/// Whoever deletes a thread, a command or an editor, deletes its goals and the contents that were kept for undo.
pub(crate) struct WithLeftovers {
    pub(crate) store: Arc<dyn ThreadStore>,
    pub(crate) undo: Undo,
    pub(crate) goals: PathBuf,
}

#[async_trait]
impl ThreadStore for WithLeftovers {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        self.store.create(id).await
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        self.store.open(id).await
    }

    fn location(&self, id: &str) -> String {
        self.store.location(id)
    }

    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        self.store.open_from(id, mark).await
    }

    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        self.store.read(id, mark).await
    }

    async fn read_after(&self, id: &str, start: u64) -> Result<Vec<u8>, LogError> {
        self.store.read_after(id, start).await
    }

    fn folder(&self) -> Option<&Path> {
        self.store.folder()
    }

    fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    fn secrets(&self) -> Vec<String> {
        self.store.secrets()
    }

    async fn list(&self, filter: &ThreadFilter) -> Result<Vec<StoredLog>, LogError> {
        self.store.list(filter).await
    }

    async fn delete(&self, id: &str) -> Result<(), LogError> {
        // First, so that after a failure the thread is still there to be deleted again.
        self.undo.forget(id).await.map_err(|error| LogError::Storage(format!("cannot delete {error}")))?;
        // A file that does not open must not keep every thread from being deleted.
        if let Ok(goals) = Goals::open(&self.goals) {
            goals.forget(id).await.map_err(|error| LogError::Storage(error.to_string()))?;
        }
        self.store.delete(id).await
    }
}
