//! How long a client waits, how often it tries, and how much it reads.

use std::time::Duration;

use crate::Provider;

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

    /// How long the server may send no content. Comments, pings and empty deltas are none.
    ///
    /// By default five minutes, or an hour while those keep coming, as they do when a model thinks unseen.
    ///
    /// Pings do not extend a value that you set.
    #[must_use]
    pub fn stream_idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self.limits.content_timeout = timeout;
        self
    }

    /// The size of the largest event that is read. By default 32 MiB.
    ///
    /// An event may hold 2,000,000 JSON values, and 100,000 besides its calls' arguments.
    #[must_use]
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_event_bytes = bytes;
        self
    }

    /// The most text, reasoning and arguments in one response. By default 64 MiB.
    ///
    /// It also allows one call or other item for each 4 KiB. A larger response fails.
    #[must_use]
    pub fn max_response_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_response_bytes = bytes;
        self
    }

    /// Stops keeping a call's streamed arguments once they are past this size.
    ///
    /// Give it the agent's limit of the same name, by which that call is then refused. By default only
    /// [`Self::max_response_bytes`] bounds what is kept.
    #[must_use]
    pub fn max_argument_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_argument_bytes = bytes;
        self
    }
}
