//! `tool_search`: lets a model find deferred tools, so that they cost a request nothing until they are needed.
//!
//! A host adds [`Search`] as an extension. A [`Ranker`] scores the tools, by default [`Lexical`], and
//! [`Search::learn_in`] adds what use has taught. A [`Finder`] gives the same order with no agent:
//!
//! ```
//! use toolyard_extension_api::json;
//! use toolyard_search::{Document, Finder, Lexical};
//!
//! let tools = vec![
//!     Document::new("mail.send", "Send a message.", json!({})),
//!     Document::new("base.listTableRecords", "Read rows.", json!({})),
//! ];
//! let finder = Finder::new(&Lexical::new(), tools);
//! assert_eq!(finder.find("table record", 8)[0].name().to_string(), "base.listTableRecords");
//! ```

mod document;
mod extension;
mod finder;
#[cfg(feature = "hybrid")]
mod hybrid;
mod indexes;
mod learning;
mod lexical;
mod listing;
mod names;
mod part;
mod pool;
mod ranker;
mod searcher;
mod sources;
mod terms;
mod tool;

pub use document::Document;
pub use extension::Search;
pub use finder::Finder;
#[cfg(feature = "hybrid")]
pub use hybrid::{Hybrid, HybridBuilder, HybridError, HybridProgress};
pub use lexical::Lexical;
pub use part::Part;
pub use ranker::{Index, Ranker};

/// A panic elsewhere must not fail every later search.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
