//! When a stream that broke is tried again.

use std::time::Duration;

use toolyard_extension_api::{ModelError, ProviderInfo};

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(60);

/// The retries of one request.
pub(crate) struct Retries {
    made: u32,
    allowed: u32,
}

impl Retries {
    pub(crate) fn new(provider: &ProviderInfo) -> Self {
        Self { made: 0, allowed: provider.stream_max_retries }
    }

    /// The number of the next retry and the wait before it, if `error` deserves one.
    pub(crate) fn after(&mut self, error: &ModelError) -> Option<(u32, Duration)> {
        let delay = error.retry_after().unwrap_or((FIRST * (1 << self.made.min(10))).min(LONGEST));
        self.made += 1;
        (error.is_transient() && self.made <= self.allowed && delay <= LONGEST).then_some((self.made, delay))
    }
}
