//! The names that most extensions need.

pub use schemars::{self, JsonSchema};
pub use serde_json::json;
pub use toolyard_protocol::{Decision, ModelInfo};
pub use toolyard_tools::{
    NoArguments, StepContext, ToolError, ToolInvocation, ToolOutput, tool_fn, tool_fn_with,
};

pub use crate::contributor::{Contribution, ToolContributor};
pub use crate::extension::{Extension, Extensions};
pub use crate::rules::ToolRules;
