use std::panic::resume_unwind;

use tokio::task::{JoinError, spawn_blocking};

/// Runs `work` at once, or if it `is_long`, off the async workers, where it holds up no other thread. A panic reaches
/// the caller either way.
pub async fn off_worker_if<T: Send + 'static>(is_long: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if !is_long {
        return work();
    }
    match spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}
