use std::sync::OnceLock;
use std::time::Duration;

use crate::NetworkError;
use crate::proxy::{Proxies, Proxy};
use crate::tls::Roots;

static INSTALLED: OnceLock<Network> = OnceLock::new();

/// How this process reaches servers: model providers, MCP servers, web search, web pages, image generation and the
/// download of the embedding model. Its debug output holds no password.
///
/// Each proxy variable may be in lower case. Under CGI, upper-case `HTTP_PROXY` is ignored. A value that is no
/// proxy's URL is an error. Connections are HTTP/1.1. TLS is rustls with ring, which has no post-quantum key
/// exchange. The system's CA store is read once, by the first client that may need it. On Linux, `SSL_CERT_FILE`
/// names a file of CAs to use in its place.
///
/// # Redirects
///
/// | Requests to | Follow |
/// |---|---|
/// | A provider or an MCP server | 307 and 308 within the same origin, up to 5 |
/// | A search service or the Images API | None |
/// | A web page | Up to 10, each through the address guard |
/// | The embedding model's hub | Up to 5, but none from HTTPS to HTTP |
#[derive(Clone, Debug)]
#[must_use = "it has no effect until `install` is called"]
pub struct Network {
    pub(crate) roots: Roots,
    pub(crate) proxies: Proxies,
    pub(crate) connect_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_idle_connections: usize,
}

impl Network {
    /// The defaults: the system's CAs, and the proxy in `HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY`.
    pub fn new() -> Self {
        Self {
            roots: Roots::default(),
            proxies: Proxies::default(),
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(90),
            max_idle_connections: 64,
        }
    }

    /// Trusts the CAs in the text of a PEM file, beside the system's.
    pub fn extra_roots(self, pem: impl AsRef<[u8]>) -> Result<Self, NetworkError> {
        Ok(Self { roots: self.roots.and(pem.as_ref())?, ..self })
    }

    /// Sets the proxy, in place of the variables: `http://`, `https://`, `socks5h://`, `socks5://`, `socks4a://` or
    /// `socks4://`, with `user:password@` if it needs them.
    ///
    /// This machine is reached directly. So are the web pages that a model opens, whose addresses must be checked.
    pub fn proxy(mut self, url: &str) -> Result<Self, NetworkError> {
        self.proxies.chosen = Some(Proxy::parse(url, "`Network::proxy`")?);
        Ok(self)
    }

    /// Lists more servers to reach directly, as `NO_PROXY` does: domains, addresses and ranges, with commas between.
    /// `*` turns proxies off.
    pub fn no_proxy(mut self, list: impl Into<String>) -> Self {
        self.proxies.exceptions = Some(list.into());
        self
    }

    /// How long a connection may take to open. By default 10 s.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// How long an unused connection is kept. By default 90 s.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// How many unused connections a client keeps to its server. By default 64. Those in use are not limited.
    pub fn max_idle_connections(self, max_idle_connections: usize) -> Self {
        Self { max_idle_connections, ..self }
    }

    /// Makes these the settings of the whole process. Call it once, before any client is made.
    pub fn install(self) -> Result<(), NetworkError> {
        INSTALLED.set(self).map_err(|_| {
            NetworkError(
                "network settings are already in use; install them once, before any provider's client is made \
                 or any tool runs"
                    .into(),
            )
        })
    }

    /// The first use fixes the settings, so that no client is left with earlier ones.
    pub(crate) fn installed() -> &'static Self {
        INSTALLED.get_or_init(Self::new)
    }
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}
