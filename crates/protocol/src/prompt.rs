use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, History, ResponseItem, Schema, ToolList, ToolName};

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
    }
}

/// One event of a streamed response.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ModelEvent {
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
    }
}

/// Why a response ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The model had finished, with or without calls.
    Finished,
    /// It reached the limit on output tokens.
    TokenLimit,
    /// The provider's filter stopped it.
    ContentFilter,
    /// The stream broke or was cancelled.
    Interrupted,
}

/// The tokens that one or more responses used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenUsage {
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// The part of the input that came from the provider's cache.
    pub cached_input_tokens: u64,
    /// Tokens written, reasoning included.
    pub output_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_output_tokens: u64,
}

impl TokenUsage {
    /// Usage with nothing cached and no reasoning.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.reasoning_output_tokens =
            self.reasoning_output_tokens.saturating_add(other.reasoning_output_tokens);
    }
}
