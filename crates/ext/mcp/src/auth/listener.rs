//! Where the browser comes back to, on this machine.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const LONGEST_HEAD: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(10);
/// Browsers open connections on which they send nothing.
const CONNECTIONS: usize = 32;

pub(super) struct Listener {
    socket: TcpListener,
    pub(super) origin: String,
}

impl Listener {
    pub(super) async fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Self { origin: format!("http://{}", socket.local_addr()?), socket })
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
