//! Serves a Toolyard agent to an editor over the Agent Client Protocol, version 1.
//!
//! ```no_run
//! # async fn serve(agent: toolyard_agent::Agent) -> Result<(), Box<dyn std::error::Error>> {
//! toolyard_serve_acp::stdio(agent).await?;
//! # Ok(()) }
//! ```
//!
//! The editor's MCP servers reach an agent that has an `Mcp` extension, as one with `Defaults` does.
//!
//! # What the editor gets
//!
//! | Feature | Notes |
//! |---|---|
//! | Sessions | New, load, resume, list, close and delete. A session is a saved thread in the editor's project folder, so `toolyard run --resume` can go on with it |
//! | Messages and thoughts | Streamed. A loaded session has its messages and calls, without thoughts and diffs |
//! | Tool calls | With kinds, locations, diffs and output. Those of child agents come in their root's session |
//! | Plans, and the use of the context | The latter if the model's window is known |
//! | Permission requests | Allow, reject and, where a standing approval is possible, allow for the session |
//! | Forms | The model's questions and those of MCP servers, if the editor can show forms. Otherwise the model cannot ask, and a server is declined |
//! | Warnings | As notices if the editor has those, and else among the thoughts |
//! | Prompts | Text, images, links to files and attached text |
//! | The editor's MCP servers | On stdio and streamable HTTP, beside the configured ones, for that session alone. One with a configured server's name is left out. Their calls are approved like any others |
//!
//! The mode `ask` is remembered by its session. A session is saved from its first prompt on. A child agent may work
//! on after its turn, until a later turn is cancelled or the session is closed. If the editor leaves while it is
//! being asked, the call stays open in the saved thread, and the next prompt refuses it.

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
