//! JSON-RPC over lines, in bounded memory, for Toolyard's protocol servers.
//!
//! A protocol gives its [`Dialect`] and its [`Methods`], and [`Link::serve`] does the rest. A line that is malformed or
//! too long gets an error, and the server goes on. A client that reads slowly pauses the work that reports to it.

mod dialect;
mod input;
mod lanes;
mod link;
mod message;
mod outbox;
mod peer;

pub use dialect::Dialect;
pub use link::{Link, LinkError, Methods};
pub use message::{RequestError, RpcError, read};
pub use peer::Peer;
