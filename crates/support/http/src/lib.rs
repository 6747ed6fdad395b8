//! The HTTP client that Toolyard's providers and tools share: whom it trusts, its proxies, its redirects and its limits.
//!
//! A host needs only [`Network`], which `toolyard::http` re-exports.
//!
//! ```
//! use std::time::Duration;
//! use toolyard_http::Network;
//!
//! Network::new().proxy("socks5h://127.0.0.1:1080")?.connect_timeout(Duration::from_secs(30)).install()?;
//! # Ok::<(), toolyard_http::NetworkError>(())
//! ```
//!
//! The rest is for Toolyard's own crates. It uses `reqwest`'s types, and changes with them.

mod address;
mod body;
mod client;
mod error;
mod headers;
mod network;
mod proxy;
mod tls;

pub use address::{is_local, parse_url};
pub use body::{BodyError, read_body};
pub use client::{Client, ClientBuilder, Redirects};
pub use error::{Error, NetworkError};
pub use headers::secret_headers;
pub use network::Network;
