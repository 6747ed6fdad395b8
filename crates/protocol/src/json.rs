//! JSON that keeps its author's order and digits, whichever features of `serde_json` a build has.

mod canonical;
mod edit;
pub(crate) mod float;
mod map;
mod serde_impls;
pub(crate) mod stored;
mod text;
mod tree;
mod view;

pub use canonical::JsonError;
pub use map::JsonMap;
pub use stored::Stored;
pub use text::Json;
pub use tree::{JsonNode, JsonTree};
pub use view::{JsonKind, JsonRef};
