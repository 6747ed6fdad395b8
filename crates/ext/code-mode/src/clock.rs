//! Engines run in real time, even if the async runtime's clock is paused.

use std::time::Instant;

/// Waits until the real clock shows `deadline`.
pub(crate) async fn until(deadline: Instant) {
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        tokio::time::sleep(left).await;
    }
}
