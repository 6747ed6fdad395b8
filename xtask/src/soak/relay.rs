//! Cuts responses at any byte: inside a header, a chunk or an event. A scripted server cuts only between events.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::ledger::Ledger;
use super::tally::Fault;

/// Dropping it closes its port and its connections.
pub(super) struct Relay {
    pub(super) base_url: String,
    _listener: JoinSet<()>,
}

impl Relay {
    /// The first connections each end after their number of `bytes` from the server.
    pub(super) async fn start(base_url: &str, mut bytes: Vec<u64>, ledger: Ledger) -> Result<Self> {
        let server: SocketAddr = base_url.trim_start_matches("http://").trim_end_matches("/v1").parse()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let base_url = format!("http://{}/v1", listener.local_addr()?);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(pass(client, server, bytes.pop().unwrap_or(u64::MAX), ledger.clone()));
            }
        });
        Ok(Self { base_url, _listener: task })
    }
}

async fn pass(mut client: TcpStream, server: SocketAddr, limit: u64, ledger: Ledger) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut requests, mut to_client), (responses, mut to_server)) = (client.split(), server.split());
    let mut responses = responses.take(limit);
    tokio::select! {
        _ = tokio::io::copy(&mut requests, &mut to_server) => {}
        passed = tokio::io::copy(&mut responses, &mut to_client) => {
            if passed? == limit {
                ledger.fault(Fault::CutAtByte);
            }
        }
    }
    Ok(())
}
