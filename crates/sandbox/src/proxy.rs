//! The one way out of an environment's private network: an HTTP proxy in the host, for a list of domains.
//!
//! Each command reaches it at a loopback address of its own, which tells whose request it is.

mod domain;
mod request;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::{CancellationToken, async_trait, is_public_address};

use self::domain::LOOPBACK;
pub use self::domain::{Domain, DomainError};
use self::request::Request;

/// Each takes two of the host's descriptors.
const MAX_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(30);

/// Sockets inside a private network.
#[derive(Debug)]
pub(crate) struct Listeners {
    /// On every address of its loopback.
    pub(crate) proxy: std::net::TcpListener,
    /// Each leads to the same port of the machine's loopback.
    pub(crate) forwarded: Vec<std::net::TcpListener>,
}

/// Decides on a host that is not listed, for one command.
#[async_trait]
pub(crate) trait Judge: Send + Sync + 'static {
    /// The error is for the model.
    async fn admit(&self, target: &Domain) -> Result<(), String>;

    /// Hears that the command may have reached a server, before any of its bytes arrive.
    fn connected(&self);
}

type Clients = Arc<Mutex<HashMap<IpAddr, Weak<Client>>>>;

#[derive(Debug, Default)]
pub(crate) struct Proxy {
    clients: Clients,
    /// They end with their runtime, and the next command starts others.
    tasks: Mutex<JoinSet<()>>,
}

/// One command's way through. Dropping it closes its connections.
pub(crate) struct Pass {
    client: Arc<Client>,
    address: SocketAddr,
}

struct Client {
    domains: Vec<Domain>,
    judge: Box<dyn Judge>,
    /// Locked while a person decides, so that parallel connections ask once.
    verdicts: tokio::sync::Mutex<HashMap<String, Result<(), String>>>,
    refusals: Mutex<Vec<String>>,
    ended: CancellationToken,
}

impl Proxy {
    pub(crate) fn admit(
        &self,
        listeners: &Listeners,
        domains: &[Domain],
        judge: impl Judge,
    ) -> io::Result<Pass> {
        let mut tasks = lock(&self.tasks);
        if tasks.is_empty() || tasks.try_join_next().is_some() {
            let own = |listener: &std::net::TcpListener| TcpListener::from_std(listener.try_clone()?);
            let (mut started, clients) = (JoinSet::new(), Arc::clone(&self.clients));
            started.spawn(accept(own(&listeners.proxy)?, move |stream| serve(stream, Arc::clone(&clients))));
            for listener in &listeners.forwarded {
                let port = listener.local_addr()?.port();
                let named = domains.iter().find(|domain| domain.loopback_ports().contains(&port));
                let host = named.map(|domain| domain.host.clone()).unwrap_or_default();
                let clients = Arc::clone(&self.clients);
                let serve = move |stream| forward(stream, (host.clone(), port), Arc::clone(&clients));
                started.spawn(accept(own(listener)?, serve));
            }
            *tasks = started;
        }
        let (verdicts, refusals, ended) = Default::default();
        let client =
            Arc::new(Client { domains: domains.to_vec(), judge: Box::new(judge), verdicts, refusals, ended });
        let mut clients = lock(&self.clients);
        clients.retain(|_, client| client.strong_count() > 0);
        let ip = loop {
            let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255)).into();
            if !clients.contains_key(&ip) {
                break ip;
            }
        };
        clients.insert(ip, Arc::downgrade(&client));
        Ok(Pass { client, address: SocketAddr::new(ip, listeners.proxy.local_addr()?.port()) })
    }
}

impl Pass {
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let (url, direct) = (format!("http://{}", self.address), LOOPBACK.join(","));
        let lower = [("http_proxy", &url), ("https_proxy", &url), ("all_proxy", &url), ("no_proxy", &direct)];
        let both = lower
            .into_iter()
            .flat_map(|(name, value)| [name.into(), name.to_uppercase()].map(|name| (name, value.clone())));
        both.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect()
    }

    /// Why connections were refused, for the model.
    pub(crate) fn refusals(&self) -> Vec<String> {
        lock(&self.client.refusals).clone()
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.client.ended.cancel();
    }
}

async fn accept<F>(listener: TcpListener, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // The host is out of descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        connections.spawn(serve(stream));
    }
}

async fn serve(stream: TcpStream, clients: Clients) -> io::Result<()> {
    let client = lock(&clients).get(&stream.local_addr()?.ip()).and_then(Weak::upgrade);
    let Some(client) = client else { return Ok(()) };
    client.ended.run_until_cancelled(client.serve(stream)).await.unwrap_or(Ok(()))
}

async fn forward(mut stream: TcpStream, to: (String, u16), clients: Clients) -> io::Result<()> {
    let mut server = TcpStream::connect(to).await?;
    // Nothing tells whose connection this is, so it counts for every command that runs.
    let running: Vec<_> = lock(&clients).values().filter_map(Weak::upgrade).collect();
    running.into_iter().for_each(|client| client.judge.connected());
    tokio::io::copy_bidirectional(&mut stream, &mut server).await.map(drop)
}

impl Client {
    async fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let opened = match timeout(PATIENCE, request::read(&mut stream)).await {
            Ok(Some(request)) => self.connect(&request).await.map(|server| (server, request)),
            _ => Err((
                "400 Bad Request",
                "The sandbox's proxy takes CONNECT, and requests for http:// URLs.".into(),
            )),
        };
        let (mut server, request) = match opened {
            Ok(opened) => opened,
            Err((status, why)) => {
                let head = format!(
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    why.len()
                );
                return stream.write_all((head + &why).as_bytes()).await;
            }
        };
        self.judge.connected();
        if request.is_tunnel {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        server.write_all(&request.opening).await?;
        tokio::io::copy_bidirectional(&mut stream, &mut server).await.map(drop)
    }

    /// A name is resolved only once it is allowed, since a lookup already carries text to its owner.
    async fn connect(
        &self,
        Request { host, port, .. }: &Request,
    ) -> Result<TcpStream, (&'static str, String)> {
        let target = Domain { host: host.clone(), port: Some(*port) };
        let is_listed = |host: &str| self.domains.iter().any(|domain| domain.covers(host, *port));
        if !is_listed(host) {
            let mut verdicts = self.verdicts.lock().await;
            let verdict = match verdicts.get(&target.to_string()) {
                Some(verdict) => verdict.clone(),
                None => self.judge.admit(&target).await,
            };
            verdicts.insert(target.to_string(), verdict.clone());
            verdict.map_err(|why| self.refuse(why))?;
        }
        let failed = |error: io::Error| {
            ("502 Bad Gateway", format!("The sandbox's proxy cannot reach {target}: {error}"))
        };
        let mut addresses: Vec<_> =
            tokio::net::lookup_host((&**host, *port)).await.map_err(failed)?.collect();
        // Whoever allowed an address knew where it leads. A name may lead anywhere.
        let is_plain = host.parse::<IpAddr>().is_ok() || host == "localhost";
        addresses.retain(|it| {
            is_plain || is_public_address(it.ip()) || is_listed(&it.ip().to_canonical().to_string())
        });
        if addresses.is_empty() {
            let why = format!(
                "{target} was not reached: it leads to a private address, which the user would have to list too."
            );
            return Err(self.refuse(why));
        }
        let connected = timeout(PATIENCE, TcpStream::connect(&*addresses)).await;
        connected.unwrap_or_else(|late| Err(late.into())).map_err(failed)
    }

    fn refuse(&self, why: String) -> (&'static str, String) {
        let mut refusals = lock(&self.refusals);
        if refusals.len() < 3 && !refusals.contains(&why) {
            refusals.push(why.clone());
        }
        ("403 Forbidden", why)
    }
}
