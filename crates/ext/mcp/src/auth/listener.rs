//! Where the browser comes back to, on this machine.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use futures::{StreamExt, stream};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use toolyard_http::{is_local, parse_url};

const LONGEST_HEAD: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(10);
/// Browsers open connections on which they send nothing.
const CONNECTIONS: usize = 32;

pub(super) struct Listener {
    socket: TcpListener,
    origin: String,
}

impl Listener {
    /// Also gives the redirect URI that leads to it.
    pub(super) async fn bind(port: u16, callback_url: Option<&str>) -> Result<(Self, String), String> {
        let written = callback_url.unwrap_or("http://127.0.0.1/callback");
        let local = parse_url(written).filter(|url| is_local(url) && url.scheme() == "http");
        let port = local.as_ref().and_then(Url::port).unwrap_or(port);
        let is_v6 = local.as_ref().is_some_and(|url| url.host_str() == Some("[::1]"));
        let address: IpAddr = if is_v6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let failed = |error| format!("cannot listen on port {port}: {error}");
        let socket = TcpListener::bind((address, port)).await.map_err(failed)?;
        let bound = socket.local_addr().map_err(failed)?;
        // Otherwise it stays as it is written, since it is compared with the registered one letter by letter.
        let uri = local.filter(|url| url.port().is_none()).map_or(written.into(), |mut url| {
            _ = url.set_port(Some(bound.port()));
            url.into()
        });
        Ok((Self { origin: format!("http://{bound}"), socket }, uri))
    }

    /// The first URL that is `awaited`. Any page can send a browser here, so other requests change nothing.
    pub(super) async fn next(&self, awaited: impl Fn(&str) -> bool) -> String {
        let connections = stream::repeat(()).then(|()| self.socket.accept());
        let visits = connections.map(async |connection| match connection {
            Ok((stream, _)) => timeout(PATIENCE, self.serve(stream, &awaited)).await.ok()?,
            Err(_) => {
                sleep(PATIENCE).await;
                None
            }
        });
        let mut visits = Box::pin(visits.buffer_unordered(CONNECTIONS));
        loop {
            if let Some(Some(url)) = visits.next().await {
                return url;
            }
        }
    }

    async fn serve(&self, mut stream: TcpStream, awaited: &impl Fn(&str) -> bool) -> Option<String> {
        let mut lines = BufReader::new((&mut stream).take(LONGEST_HEAD)).lines();
        let first = lines.next_line().await.ok()??;
        // Closing with unread input would reset the connection before the page is shown.
        while lines.next_line().await.ok().flatten().is_some_and(|line| !line.is_empty()) {}
        let url = first.strip_prefix("GET /").and_then(|rest| rest.split(' ').next());
        let url = url.map(|target| format!("{}/{target}", self.origin)).filter(|url| awaited(url));
        let (status, text) = match url {
            Some(_) => ("200 OK", "You can close this page, and go back to where you began the login.\n"),
            None => ("404 Not Found", "No login waits for this address.\n"),
        };
        let page = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\ncontent-length: {}\r\n\
             cache-control: no-store\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        _ = stream.write_all(page.as_bytes()).await;
        url
    }
}
