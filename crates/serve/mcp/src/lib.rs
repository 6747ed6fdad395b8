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
//!
//! # What a client sees
//!
//! | In the plan | For the client |
//! |---|---|
//! | `shop.refund` | `shop__refund`. A name that clashes, or has over 64 characters, ends in a hash |
//! | A freeform tool | A function of one string, `input` |
//! | A deferred tool | Found by `tool_search`, if the plan has one. A hidden tool cannot be called |
//! | A result that is an object | `outputSchema` and `structuredContent`, beside the text. An image is only an image block |
//! | `read_only()` | `readOnlyHint`. Another server's annotations pass as they are |
//! | Another server's result, or `ToolOutput::with_mcp_result` | The same blocks, audio and resources included |
//! | `call.progress(..)`, a script's `notify` | Progress and log notifications |
//! | A changed list | `notifications/tools/list_changed`, usually within half a second |
//!
//! Text past the limit on outputs is cut as for a model, and `structuredContent` stays whole. If a hook replaces a
//! result for which the list promised a schema, the client gets the hook's text as an error, since it would drop a
//! success without structure. Keys keep their order and numbers their digits. A `traceparent` in a call's `_meta`
//! becomes the parent of its spans.
//!
//! # Approvals and questions
//!
//! A tool's `UserInput` questions and another server's forms reach the client in the same way. For sampling and
//! roots, a tool asks for the capability `toolyard::serve::mcp::Client`.
//!
//! From 2026-07-28 on, a client answers by repeating its request. The call waits in the server, and its
//! `requestState` is a random name that is good once, for the same tool, arguments and session. A call that waits
//! for approval before its start gives way to the session's other calls. It then starts again, so its pre hooks run
//! twice, and its answer holds only if the question is the same.
//!
//! Only `accept` allows a call. Where a yes can stand for the session, the form has the switch `always`.
//!
//! # Bad requests
//!
//! A bad message gets a JSON-RPC error, or over HTTP a 4xx status, and the server goes on. Batches are refused, as
//! is an `Origin` that is not the server's own. Claims order calls within a session only.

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
