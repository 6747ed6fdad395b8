//! How long a client waits, how often it tries, and how much it reads.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) request_max_retries: u32,
    /// How long no byte may come.
    pub(crate) idle_timeout: Duration,
    /// How long nothing but signs of life may come.
    pub(crate) content_timeout: Duration,
    pub(crate) max_event_bytes: usize,
    pub(crate) max_response_bytes: usize,
    pub(crate) max_argument_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_max_retries: 4,
            idle_timeout: Duration::from_secs(300),
            // A model whose thinking is hidden can take most of an hour to reach its limit on output.
            content_timeout: Duration::from_secs(3600),
            max_event_bytes: 32 << 20,
            max_response_bytes: 64 << 20,
            max_argument_bytes: usize::MAX,
        }
    }
}
