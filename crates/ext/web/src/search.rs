//! Search services.

mod backend;
mod brave;
mod searxng;
mod service;
mod sites;

pub use backend::{SearchBackend, SearchError, SearchHit, SearchQuery};
pub use brave::Brave;
pub use searxng::Searxng;
