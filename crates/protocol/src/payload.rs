use serde::{Deserialize, Serialize};

/// What a model sent with a call, apart from the item that carried it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolPayload {
    /// A call of a function.
    Function {
        /// JSON text, not yet parsed.
        arguments: String,
    },
    /// A search for deferred tools.
    ToolSearch {
        /// What to look for.
        query: String,
        /// The most results wanted.
        limit: Option<usize>,
    },
    /// A call of a freeform tool.
    Custom {
        /// The raw input.
        input: String,
    },
}

impl ToolPayload {
    /// Which of the forms this is.
    pub fn kind(&self) -> PayloadKind {
        match self {
            Self::Function { .. } => PayloadKind::Function,
            Self::ToolSearch { .. } => PayloadKind::ToolSearch,
            Self::Custom { .. } => PayloadKind::Custom,
        }
    }

    /// A function's arguments, a search's query or a freeform tool's input.
    pub fn text(&self) -> &str {
        match self {
            Self::Function { arguments } => arguments,
            Self::ToolSearch { query, .. } => query,
            Self::Custom { input } => input,
        }
    }
}

/// The form of a call, which its output shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PayloadKind {
    /// JSON arguments.
    Function,
    /// A search for deferred tools.
    ToolSearch,
    /// Raw text.
    Custom,
}
