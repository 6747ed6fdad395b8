//! JSON that keeps its author's order and digits, whichever features of `serde_json` a build has.

mod canonical;
mod edit;
pub(crate) mod float;
mod serde_impls;
pub(crate) mod stored;
mod text;
mod tree;
mod view;

pub use canonical::JsonError;
pub use stored::Stored;
pub use text::Json;
pub use tree::{JsonMap, JsonTree};
pub use view::{JsonKind, JsonRef};
