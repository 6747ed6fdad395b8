//! Serves a Toolyard agent to an editor over the Agent Client Protocol, version 1.
//!
//! ```no_run
//! # async fn serve(agent: toolyard_agent::Agent) -> Result<(), Box<dyn std::error::Error>> {
//! toolyard_serve_acp::stdio(agent).await?;
//! # Ok(()) }
//! ```
//!
//! The editor's MCP servers reach an agent that has an `Mcp` extension, as one with `Defaults` does.

mod asking;
mod calls;
mod editor;
mod history;
mod methods;
mod modes;
mod opening;
mod prompt;
mod server;
mod servers;
mod updates;

use std::sync::Arc;

use toolyard_serve_rpc::{Link, LinkError};
use toolyard_serve_threads::ThreadHost;

/// Serves the editor on standard input and output, until it leaves.
pub async fn stdio(host: impl ThreadHost) -> Result<(), LinkError> {
    serve(host, Link::stdio()).await
}

/// Serves the editor at the other end of `link`, until it leaves. Its sessions are then closed.
pub async fn serve(host: impl ThreadHost, link: Link) -> Result<(), LinkError> {
    let settings = host.settings();
    let (line, backlog) = (settings.max_line_bytes, settings.max_backlog_bytes);
    link.serve(&methods::DIALECT, line, backlog, |peer| server::Server::new(Arc::new(host), peer)).await
}
