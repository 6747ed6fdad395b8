//! When a stream that broke is tried again.

use std::time::Duration;

use toolyard_extension_api::{ModelError, ProviderInfo};

/// The retries of one request. They have no jitter, so that the same replies give the same events.
pub(crate) struct Retries(toolyard_retry::Retries);

impl Retries {
    pub(crate) fn new(provider: &ProviderInfo) -> Self {
        Self(toolyard_retry::Retries::new(provider.stream_max_retries))
    }

    /// The number of the next retry and the wait before it, if `error` deserves one.
    pub(crate) fn after(&mut self, error: &ModelError) -> Option<(u32, Duration)> {
        error.is_transient().then(|| self.0.next(error.retry_after()))?
    }
}
