//! Serves the tools of a Toolyard plan over MCP, on standard input and output or on streamable HTTP.
//!
//! Each call takes the whole pipeline, and what needs approval is put to the client's user.
//!
//! ```no_run
//! use toolyard_core::Planner;
//! use toolyard_extension_api::{NoArguments, tool_fn};
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), toolyard_serve_mcp::ServeError> {
//!     let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//!     toolyard_serve_mcp::stdio(Planner::builder().tool(ping).build()).await
//! }
//! ```

mod asking;
mod call;
mod error;
mod exact;
mod exchange;
mod handler;
mod http;
mod limits;
mod lines;
mod listing;
mod results;
mod rounds;
mod server;
mod session;
mod stall;
mod stdio;

pub use asking::Client;
pub use error::ServeError;
pub use http::{Http, Listener};
pub use limits::Limits;
pub use server::Server;

/// Serves a `Planner`, an `Agent` or a [`Server`] on standard input and output, until the client leaves.
pub async fn stdio(tools: impl Into<Server>) -> Result<(), ServeError> {
    tools.into().stdio().await
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
