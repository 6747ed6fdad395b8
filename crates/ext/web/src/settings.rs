//! What the tool may reach, and its limits.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::SearchBackend;
use crate::fetch::Fetcher;

/// The `web.run` extension. It does nothing until the tool is called.
#[derive(Clone)]
#[must_use]
pub struct Web {
    pub(crate) fetcher: Fetcher,
    pub(crate) backend: Option<Arc<dyn SearchBackend>>,
    pub(crate) max_cache_bytes: usize,
    pub(crate) max_operations: usize,
}

impl Web {
    /// Reads public pages, and cannot search.
    pub fn new() -> Self {
        Self { fetcher: Fetcher::default(), backend: None, max_cache_bytes: 32 << 20, max_operations: 8 }
    }

    /// Adds `search_query` to the tool, answered by this service.
    pub fn search(mut self, backend: impl SearchBackend) -> Self {
        self.backend = Some(Arc::new(backend));
        self
    }

    /// Lets the model reach one address and port that is not public, such as a development server's, unasked.
    pub fn allow_address(mut self, address: SocketAddr) -> Self {
        self.fetcher.guard.allowed.push(address);
        self
    }

    /// Sets whether the model may reach every address: this machine, its networks and a cloud's metadata service too.
    pub fn allow_private_addresses(mut self, allowed: bool) -> Self {
        self.fetcher.guard.allow_all = allowed;
        self
    }

    /// Sets the size of the largest page. The default is 10 MiB.
    pub fn max_page_bytes(mut self, bytes: usize) -> Self {
        self.fetcher.max_page_bytes = bytes;
        self
    }

    /// Sets how much memory a thread's pages may hold, though its latest always stays. The default is 32 MiB.
    pub fn max_cache_bytes(mut self, bytes: usize) -> Self {
        self.max_cache_bytes = bytes;
        self
    }

    /// Sets how many operations one call may hold. The default is 8.
    pub fn max_operations(mut self, operations: usize) -> Self {
        self.max_operations = operations;
        self
    }

    /// Sets the time for one search, or for one page with its redirects. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.fetcher.timeout = timeout;
        self
    }
}

impl Default for Web {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Web").field("guard", &self.fetcher.guard).finish_non_exhaustive()
    }
}
