use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use toolyard_protocol::ToolName;

use crate::FunctionCallError;

/// The result of a nested call: an error if the tool gave no output. Dropping the future cancels the call.
pub type NestedFuture = BoxFuture<'static, Result<NestedOutput, FunctionCallError>>;

/// What a tool gave to the tool that called it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NestedOutput {
    /// Its typed result.
    pub value: Value,
    /// False if the result describes a failure, as an MCP tool's may.
    pub success: bool,
}

impl NestedOutput {
    #[doc(hidden)]
    pub fn new(value: Value, success: bool) -> Self {
        Self { value, success }
    }
}

/// A call that a running tool makes, through [`ToolInvocation::call_tool`](crate::ToolInvocation::call_tool).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NestedCall {
    /// The tool to call.
    pub tool: ToolName,
    /// An object (or null) for a function, a string for a freeform tool.
    pub input: Value,
    /// The script's cell, if a script makes the call.
    pub cell_id: Option<Arc<str>>,
}

impl NestedCall {
    /// A call that belongs to no cell.
    pub fn new(tool: impl Into<ToolName>, input: Value) -> Self {
        Self { tool: tool.into(), input, cell_id: None }
    }

    /// Names the script's cell.
    #[must_use]
    pub fn with_cell_id(self, cell_id: impl Into<Arc<str>>) -> Self {
        Self { cell_id: Some(cell_id.into()), ..self }
    }
}
