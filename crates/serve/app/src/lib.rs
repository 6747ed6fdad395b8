//! Serves a Toolyard agent to clients of Codex's app-server protocol, such as its Python SDK.
//!
//! ```no_run
//! # async fn serve(agent: toolyard_agent::Agent) -> Result<(), Box<dyn std::error::Error>> {
//! toolyard_serve_app::stdio(agent).await?;
//! # Ok(()) }
//! ```

mod access;
mod events;
mod history;
mod items;
mod methods;
mod opening;
mod params;
mod requests;
mod reviewer;
mod server;
mod standing;

use std::sync::Arc;

use toolyard_serve_rpc::{Link, LinkError};
use toolyard_serve_threads::ThreadHost;

/// Serves the client on standard input and output, until it leaves.
pub async fn stdio(host: impl ThreadHost) -> Result<(), LinkError> {
    serve(host, Link::stdio()).await
}

/// Serves the client at the other end of `link`, until it leaves. Its threads are then closed.
pub async fn serve(host: impl ThreadHost, link: Link) -> Result<(), LinkError> {
    let settings = host.settings();
    let (line, backlog) = (settings.max_line_bytes, settings.max_backlog_bytes);
    link.serve(&methods::DIALECT, line, backlog, |peer| server::Server::new(Arc::new(host), peer)).await
}
