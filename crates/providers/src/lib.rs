//! Model API clients for Toolyard.
//!
//! A [`Provider`] says where a server is and what it can carry. Its [`Client`] is a
//! [`ModelClient`](toolyard_extension_api::ModelClient): it streams, keeps its connection, retries, and lowers
//! the tool shapes that the server lacks. It needs a Tokio runtime with I/O and time enabled.
//!
//! ```
//! use toolyard_extension_api::{ModelClient, ModelInfo, ToolShapes};
//! use toolyard_providers::Provider;
//!
//! let provider = Provider::new("local", "http://127.0.0.1:8080/v1");
//! let model = provider.client(ModelInfo::new("some-model"))?.temperature(0.0);
//! assert_eq!(model.provider().tool_shapes, ToolShapes::Lowered);
//! # Ok::<(), toolyard_providers::ProviderError>(())
//! ```

mod api;
mod apis;
mod blame;
mod body;
mod built_in;
mod catalog;
mod chat;
mod classify;
mod client;
mod draft;
mod endpoint;
mod extra_body;
mod failure;
mod fallback;
mod framing;
mod held;
mod inline;
mod json_end;
mod limits;
mod messages;
mod provider;
mod quirks;
mod reader;
mod responses;
mod sampling;
mod services;
mod sink;
mod stated_cost;
mod surrogates;
mod transport;
mod window;
mod wire_api;

pub use client::Client;
pub use fallback::Fallback;
pub use provider::{Provider, ProviderError};
pub use reader::assemble;
pub use sampling::ReasoningSummary;
pub use wire_api::WireApi;
