//! An agent or a plan, served to editors and other programs. Each protocol has a cargo feature.

#[cfg(feature = "serve-acp")]
#[doc(inline)]
pub use toolyard_serve_acp as acp;
#[cfg(feature = "serve-app")]
#[doc(inline)]
pub use toolyard_serve_app as app;
#[cfg(feature = "serve-mcp")]
#[doc(inline)]
pub use toolyard_serve_mcp as mcp;
#[cfg(feature = "serve")]
pub use toolyard_serve_rpc::{Link, LinkError};
#[cfg(feature = "serve")]
#[doc(inline)]
pub use toolyard_serve_threads as threads;
