//! How long a client waits, how often it tries, and how much it reads.

use std::time::Duration;

use crate::Provider;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request_max_retries: u32,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_event_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { request_max_retries: 4, idle_timeout: Duration::from_secs(300), max_event_bytes: 32 << 20 }
    }
}

impl Provider {
    /// How often a request is sent again before its response opens. By default 4.
    #[must_use]
    pub fn request_max_retries(mut self, retries: u32) -> Self {
        self.limits.request_max_retries = retries;
        self
    }

    /// How often the turn loop tries a step again after its stream breaks. By default 5.
    #[must_use]
    pub fn stream_max_retries(mut self, retries: u32) -> Self {
        self.info.stream_max_retries = retries;
        self
    }

    /// How long the server may stay silent. By default five minutes.
    #[must_use]
    pub fn stream_idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self
    }

    /// The size of the largest event that is read. By default 32 MiB.
    #[must_use]
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_event_bytes = bytes;
        self
    }
}
