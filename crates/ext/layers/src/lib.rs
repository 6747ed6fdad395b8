//! Retries, a cache and a rate limit, as [layers](toolyard_extension_api::ToolLayer) around any Toolyard tool.
//!
//! ```
//! use std::time::Duration;
//!
//! use toolyard_layers::{Cache, RateLimit, Retry};
//! use toolyard_testkit::{NoArguments, Probe, json, tool_fn};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let stock = tool_fn("shop.stock", "Count the stock.", |_: NoArguments, _call| async { Ok(7) }).read_only();
//! // The first is the outermost: a cached result costs no request, and each retry counts as one.
//! let agent = Probe::agent()
//!     .tool(stock)
//!     .layer("shop.*", Cache::new(Duration::from_secs(60)))
//!     .layer("shop.*", Retry::new(3))
//!     .layer("shop.*", RateLimit::new(10, Duration::from_secs(1)));
//! assert_eq!(Probe::new(agent).call("shop.stock", json!({})).await.text(), "7");
//! # }
//! ```

mod cache;
mod key;
mod rate_limit;
mod retry;

pub use cache::Cache;
pub use rate_limit::RateLimit;
pub use retry::Retry;
