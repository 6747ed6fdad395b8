use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};

use crate::proxy::Proxy;
use crate::{Error, Network, NetworkError};

const MAX_REDIRECTS: usize = 5;

/// Which redirects a client follows, up to five in a row. Any other is returned as the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirects {
    /// None.
    Never,
    /// 307 and 308 within the origin. Any header may be a key, and the body is the user's: neither goes elsewhere.
    SameOrigin,
    /// Any that does not leave TLS, for public downloads. With [`ClientBuilder::headers`] it is [`Self::SameOrigin`].
    Anywhere,
}

/// Configures a [`Client`].
#[must_use]
pub struct ClientBuilder<'a> {
    url: &'a Url,
    network: Option<&'a Network>,
    headers: HeaderMap,
    redirects: Redirects,
    pinned: Option<&'a [SocketAddr]>,
    read_timeout: Option<Duration>,
}

impl<'a> ClientBuilder<'a> {
    /// Sets headers for every request.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { headers, ..self }
    }

    /// Sets which redirects are followed. By default none.
    pub fn redirects(self, redirects: Redirects) -> Self {
        Self { redirects, ..self }
    }

    /// Connects only to these addresses, which the caller has judged, so that the name cannot change its meaning.
    /// It then follows no redirect, and uses no proxy, which would resolve the name again.
    pub fn pinned(self, addresses: &'a [SocketAddr]) -> Self {
        Self { pinned: Some(addresses), ..self }
    }

    /// Sets how long the server may stay silent. By default for ever.
    pub fn read_timeout(self, timeout: Duration) -> Self {
        Self { read_timeout: Some(timeout), ..self }
    }

    /// Uses these settings, in place of the installed ones.
    pub fn network(self, network: &'a Network) -> Self {
        Self { network: Some(network), ..self }
    }

    /// Sends nothing. The first client that may need TLS reads the system's CA store.
    pub fn build(self) -> Result<Client, NetworkError> {
        let Self { url, headers, .. } = self;
        let network = self.network.unwrap_or_else(|| Network::installed());
        let redirects = match self.redirects {
            _ if self.pinned.is_some() => Redirects::Never,
            Redirects::Anywhere if !headers.is_empty() => Redirects::SameOrigin,
            redirects => redirects,
        };
        let proxy = if self.pinned.is_some() { None } else { network.proxies.route(url)? };
        let needs_tls = url.scheme() == "https"
            || redirects == Redirects::Anywhere
            || proxy.as_ref().is_some_and(|proxy| proxy.url.scheme() == "https");
        let tls = network.roots.config(needs_tls).map_err(|error| {
            NetworkError(format!("cannot set up TLS ({error}); install the system's CA certificates"))
        })?;
        let failed = |error: reqwest::Error| {
            NetworkError(format!("cannot set up an HTTP client: {}", error.without_url()))
        };
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("toolyard/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(policy(redirects, url))
            .referer(false)
            .tcp_nodelay(true)
            .connect_timeout(network.connect_timeout)
            .pool_idle_timeout(network.idle_timeout)
            .pool_max_idle_per_host(network.max_idle_connections)
            .no_proxy();
        if redirects == Redirects::Anywhere {
            let proxies = network.proxies.clone();
            builder = builder.proxy(reqwest::Proxy::custom(move |url| Some(proxies.route(url).ok()??.url)));
        } else if let Some(proxy) = &proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.url.clone()).map_err(failed)?);
        }
        if let Some(addresses) = self.pinned {
            builder = builder.dns_resolver(Pinned(addresses.to_vec()));
        }
        if let Some(timeout) = self.read_timeout {
            builder = builder.read_timeout(timeout);
        }
        Ok(Client { inner: builder.build().map_err(failed)?, proxy })
    }
}

fn policy(redirects: Redirects, url: &Url) -> redirect::Policy {
    let origin = url.origin();
    redirect::Policy::custom(move |attempt| {
        let (status, target) = (attempt.status(), attempt.url());
        let allowed = match redirects {
            Redirects::Never => false,
            Redirects::SameOrigin => {
                matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
                    && target.origin() == origin
            }
            Redirects::Anywhere => {
                target.scheme() == "https" || attempt.previous().iter().all(|url| url.scheme() == "http")
            }
        };
        if allowed && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    })
}

/// Gives the same addresses for any name.
struct Pinned(Vec<SocketAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _name: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

/// A client for the server at one origin. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    inner: reqwest::Client,
    proxy: Option<Proxy>,
}

impl Client {
    /// Starts a client for the origin of `url`, which decides its proxy and whether it needs TLS.
    pub fn builder(url: &Url) -> ClientBuilder<'_> {
        ClientBuilder {
            url,
            network: None,
            headers: HeaderMap::new(),
            redirects: Redirects::Never,
            pinned: None,
            read_timeout: None,
        }
    }

    /// Whether it goes through a proxy, which then resolves the server's name.
    pub fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    /// Starts a request, to give to [`Self::send`].
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.inner.request(method, url)
    }

    /// Starts a GET.
    pub fn get(&self, url: Url) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    /// Starts a POST.
    pub fn post(&self, url: Url) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    /// Sends a request once, and waits for the head of its response.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        match (request.send().await.map_err(Error::from), &self.proxy) {
            (Ok(response), Some(proxy)) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                let cause = "it wants a valid user and password (HTTP 407)".into();
                Err(proxy.blame(Error { unsent: true, cause, advice: None }))
            }
            (Err(error), Some(proxy)) if error.is_connect() => Err(proxy.blame(error)),
            (result, _) => result,
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("proxy", &self.proxy).finish_non_exhaustive()
    }
}
