//! A Toolyard tool that searches and reads the web.
//!
//! The model gets `web.run`, which reaches public addresses only, unless the host allows others. It searches
//! through a [`SearchBackend`], such as [`Searxng`] or [`Brave`]. [`HostedSearch`] leaves searching to the provider.
//!
//! ```
//! use toolyard_testkit::Probe;
//! use toolyard_web::{STANDALONE_WEB_SEARCH, Searxng, Web};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let web = Web::new().search(Searxng::new("http://127.0.0.1:8888"));
//! let probe = Probe::new(Probe::agent().extension(web).feature(STANDALONE_WEB_SEARCH, true));
//! assert_eq!(probe.plan().await.registered(), ["web.run"]);
//! # }
//! ```

mod arguments;
mod cache;
mod extension;
mod fetch;
mod guard;
mod hosted;
mod new_hosts;
mod page;
mod search;
mod sources;
mod tool;

pub use extension::{STANDALONE_WEB_SEARCH, Web};
#[doc(hidden)]
pub use hosted::HostedSearch;
pub use search::{Brave, SearchBackend, SearchError, SearchHit, SearchQuery, Searxng};
