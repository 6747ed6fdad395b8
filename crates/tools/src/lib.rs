//! What a Toolyard tool is: an executor that turns an invocation into an output.
//!
//! Extension authors get all of this through `toolyard-extension-api`.
//!
//! ```
//! use toolyard_tools::{ToolExecutor, tool_fn};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Parse {
//!     /// Decimal digits.
//!     text: String,
//! }
//!
//! let tool = tool_fn("parse", "Read a number.", |args: Parse, _call| async move { Ok(args.text.parse::<u32>()?) });
//! assert_eq!(tool.spec().functions()[0].parameters["required"][0], "text");
//! ```

mod assessment;
#[cfg(feature = "check")]
mod check;
mod context;
mod data;
mod error;
mod executor;
mod hook_input;
mod invocation;
mod nested;
mod output;
mod schema;
mod secrets;
mod signature;
mod truncate;
mod typed;

pub use assessment::{Assessment, Concern, Refusal, Standing, Verdict};
#[cfg(feature = "check")]
pub use check::{SchemaCheck, SchemaError, TYPE_NAMES, misuse_of_keyword};
pub use context::{StepContext, ThreadBuilder, ThreadContext, TurnContext};
pub use data::{Capabilities, Capability, ExtensionData};
pub use error::{FunctionCallError, ToolError};
pub use executor::{ArgumentConsumer, Concurrency, OnCancel, SearchInfo, ToolExecutor, ToolExposure};
pub use hook_input::HookInput;
pub use invocation::{CallServices, ToolInvocation};
pub use nested::{NestedCall, NestedFuture, NestedOutput};
pub use output::ToolOutput;
pub use schema::{
    add_to_description, answer_schema_for, flatten_root, input_schema_for, output_schema_for,
    respell_old_drafts, strict_mode_fault,
};
pub use secrets::{MaskedStream, Secrets};
pub use signature::{HandlerFuture, IntoToolOutput, NoArguments, ToolArguments};
pub use tokio_util::sync::CancellationToken;
pub use truncate::{cut_middle, join_cut, preview};
pub use typed::{TypedTool, tool_fn, tool_fn_with};
