use serde::{Deserialize, Serialize};

/// What a model sent with a call, apart from the item that carried it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolPayload {
    /// A call of a function.
    #[non_exhaustive]
    Function {
        /// JSON text, not yet parsed.
        arguments: String,
    },
    /// A search for deferred tools.
    #[non_exhaustive]
    ToolSearch {
        /// What to look for.
        query: String,
        /// The most results wanted.
        limit: Option<usize>,
    },
    /// A call of a freeform tool.
    #[non_exhaustive]
    Custom {
        /// The raw input.
        input: String,
    },
}

impl ToolPayload {
    /// A function's arguments, as JSON text.
    pub fn function(arguments: impl Into<String>) -> Self {
        Self::Function { arguments: arguments.into() }
    }

    /// A search for at most `limit` tools.
    pub fn tool_search(query: impl Into<String>, limit: Option<usize>) -> Self {
        Self::ToolSearch { query: query.into(), limit }
    }

    /// A freeform tool's raw input.
    pub fn custom(input: impl Into<String>) -> Self {
        Self::Custom { input: input.into() }
    }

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
