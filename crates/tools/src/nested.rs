use std::sync::Arc;

use futures_core::future::BoxFuture;
use toolyard_protocol::{Json, ToolName};

use crate::FunctionCallError;

/// The result of a nested call: an error if the tool gave no output. Dropping the future cancels the call.
pub type NestedFuture = BoxFuture<'static, Result<NestedOutput, FunctionCallError>>;

/// What a tool gave to the tool that called it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NestedOutput {
    /// Its typed result.
    pub value: Json,
    /// False if the result describes a failure, as an MCP tool's may.
    pub success: bool,
}

impl NestedOutput {
    /// The result of a nested call.
    pub fn new(value: Json, success: bool) -> Self {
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
    pub input: Json,
    /// The script's cell, if a script makes the call.
    pub cell_id: Option<Arc<str>>,
}

impl NestedCall {
    /// A call that belongs to no cell.
    pub fn new(tool: impl Into<ToolName>, input: impl Into<Json>) -> Self {
        Self { tool: tool.into(), input: input.into(), cell_id: None }
    }

    /// Names the script's cell.
    #[must_use]
    pub fn with_cell_id(self, cell_id: impl Into<Arc<str>>) -> Self {
        Self { cell_id: Some(cell_id.into()), ..self }
    }
}
