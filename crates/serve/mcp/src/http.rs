//! Streamable HTTP: who may connect, and the loop that takes connections.

mod endpoint;
mod table;

use std::convert::Infallible;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::endpoint::Endpoint;
use self::table::Table;
use crate::ServeError;
use crate::handler::Handler;
use crate::session::{Service, Setup};
use crate::stall::Impatient;

/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 1024;
/// After a failed accept, as for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Who may use a server over HTTP.
///
/// A request's `Host` must be a loopback name, or the address that it came to. Its `Origin`, if it has one, must be the
/// server's own.
#[derive(Clone)]
#[must_use]
pub struct Http {
    token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Http {
    /// Every request needs `Authorization: Bearer` and this token.
    pub fn new(token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..Self::without_token() }
    }

    /// Lets in every program of this machine, of any user. Such a server listens only on a loopback address.
    pub fn without_token() -> Self {
        Self { token: None, hosts: Vec::new(), origins: Vec::new() }
    }

    /// Takes this `Host` too, such as the name of a proxy in front. Without a port, it has any.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Takes this `Origin` too, such as `https://app.example:443`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// With the names of the address to which a connection came.
    fn at(&self, local: SocketAddr) -> Self {
        let own = match local.ip().to_canonical() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        };
        ["localhost", "127.0.0.1", "[::1]", &own].into_iter().fold(self.clone(), |http, host| {
            http.allow_host(host).allow_origin(format!("http://{host}:{}", local.port()))
        })
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http")
            .field("hosts", &self.hosts)
            .field("origins", &self.origins)
            .finish_non_exhaustive()
    }
}

/// A server that has its address, and answers once [`Self::serve`] runs.
#[must_use]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    service: Arc<Service>,
    http: Http,
}

impl Listener {
    pub(crate) async fn bind(setup: Setup, address: &str, http: Http) -> Result<Self, ServeError> {
        let is_unfit =
            |token: &String| token.len() < 16 || !token.bytes().all(|byte| byte.is_ascii_graphic());
        if http.token.as_ref().is_some_and(is_unfit) {
            return Err(ServeError::Token);
        }
        let failed = |cause| ServeError::Listen { address: address.to_owned(), cause };
        let candidates: Vec<_> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        if http.token.is_none() && !candidates.iter().all(|address| address.ip().is_loopback()) {
            return Err(ServeError::Exposed);
        }
        let socket = TcpListener::bind(&*candidates).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, service: Service::new(setup), http })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What clients connect to.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, endpoint::PATH)
    }

    /// Serves until the token of [`Server::until`](crate::Server::until) fires. Dropping the future ends it too.
    pub async fn serve(self) {
        let stop = self.service.setup.stop.clone();
        let _if_dropped = stop.clone().drop_guard();
        stop.run_until_cancelled(self.accept()).await;
        drop(self.socket);
        self.service.end().await;
    }

    async fn accept(&self) {
        let (stop, patience) = (&self.service.setup.stop, self.service.setup.limits.stall_timeout);
        let (handler, table) =
            (Handler::new(Arc::clone(&self.service), None), Table::new(Arc::clone(&self.service)));
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((stream, _)) = self.socket.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let Http { token, hosts, origins } = self.http.at(stream.local_addr().unwrap_or(self.address));
            let endpoint =
                Arc::new(Endpoint::new(handler.clone(), Arc::clone(&table), token, hosts, origins));
            let answer = service_fn(move |request| {
                let endpoint = Arc::clone(&endpoint);
                async move { Ok::<_, Infallible>(endpoint.answer(request).await) }
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(patience)
                .serve_connection(TokioIo::new(Impatient::new(stream, patience)), answer);
            tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
                _ = connection.await;
                drop(place);
            }));
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("address", &self.address).finish_non_exhaustive()
    }
}
