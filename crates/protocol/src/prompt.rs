use std::sync::Arc;

use serde_json::{Map, Value};

use crate::stop::StopReason;
use crate::{Diagnostic, History, ResponseItem, Schema, TokenUsage, ToolList, ToolName};

record! {
    /// One request to a model, in no provider's form.
    pub struct Prompt {
        /// The conversation so far, with one output for each call.
        pub input: History,
        /// The tools on offer.
        pub tools: ToolList,
        ..
        /// The host's standing instructions.
        pub instructions: Option<Arc<str>>,
        /// Whether the model may make several calls in one response.
        pub parallel_tool_calls: bool,
        /// The shape of the turn's final answer. Unrelated to any tool's output schema.
        pub output_schema: Option<Schema>,
        /// The same for requests that share a prefix: the thread's id.
        pub cache_key: Option<String>,
        /// Which of the tools the model may or must call.
        pub tool_choice: ToolChoice,
        /// Further fields of the request's body, in the API's own words.
        pub extra_body: Map<String, Value>,
    }
}

/// Which tools a model may or must call in one response. The list stays as it is, and so does the provider's cache.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// Any, or none.
    #[default]
    Auto,
    /// None: it must answer in words.
    None,
    /// At least one.
    Required,
    /// This one.
    Tool(ToolName),
    /// Any of these, or none.
    Only(Vec<ToolName>),
}

impl ToolChoice {
    /// The model must call this tool.
    pub fn tool(tool: impl Into<ToolName>) -> Self {
        Self::Tool(tool.into())
    }

    /// The model may call only these tools.
    pub fn only<N: Into<ToolName>>(tools: impl IntoIterator<Item = N>) -> Self {
        Self::Only(tools.into_iter().map(Into::into).collect())
    }

    /// Whether the model may call this tool.
    pub fn allows(&self, tool: &ToolName) -> bool {
        match self {
            Self::Auto | Self::Required => true,
            Self::None => false,
            Self::Tool(forced) => forced == tool,
            Self::Only(tools) => tools.contains(tool),
        }
    }
}

/// One event of a streamed response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ModelEvent {
    /// Who makes the items that follow. Without it, they count as those of the client's own provider.
    Origin(Origin),
    /// More of the answer. The whole follows as an item.
    TextDelta(String),
    /// More of the reasoning, or of its summary.
    ReasoningDelta(String),
    /// More of a call's input, for previews. The whole follows as an item.
    ArgumentDelta(ArgumentDelta),
    /// A finished item.
    Item(ResponseItem),
    /// Something that the host should know, such as a tool that could not be sent.
    Diagnostic(Diagnostic),
    /// The last event of a response that did not fail.
    Completed(Completion),
}

record! {
    /// Who makes a response.
    pub struct Origin {
        /// The provider's id.
        pub provider: String,
        /// The model's name.
        pub model: String,
    }
}

record! {
    /// A piece of a call's input.
    pub struct ArgumentDelta {
        /// The call's id, as the model gave it.
        pub call_id: String,
        /// The tool that is being called.
        pub tool: ToolName,
        /// The new text.
        pub delta: String,
    }
}

record! {
    /// How a response ended.
    pub struct Completion {
        /// Why the model stopped.
        pub stop: StopReason,
        ..
        /// What it cost, if the provider says.
        pub usage: Option<TokenUsage>,
        /// The size of the model's context, if the client has learned it from the server. The thread goes by it
        /// until the next response.
        pub context_window: Option<u64>,
        /// Whether the server gave calls as the reason for the stop. If none has come, the model is asked again.
        pub announces_calls: bool,
    }
}
