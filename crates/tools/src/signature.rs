//! Names for the bounds of [`tool_fn`](crate::tool_fn), so that the compiler can say how to meet them.

use std::any::Any;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_protocol::{Json, Schema};

use crate::{ToolError, ToolOutput, output_schema_for};

/// What a typed tool may take: any `Deserialize + JsonSchema` type that borrows nothing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's arguments",
    label = "the handler's first parameter is `{Self}`",
    note = "add `#[derive(Deserialize, JsonSchema)]` to it, and give it owned fields such as `String`",
    note = "a tool with no arguments takes `NoArguments`"
)]
pub trait ToolArguments: DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> ToolArguments for T {}

/// What calling a typed tool's handler gives: any future.
#[diagnostic::on_unimplemented(
    message = "a tool's handler must be async",
    label = "this handler returns `{Self}` at once",
    note = "write `|args: MyArguments, call| async move {{ Ok(…) }}`, or pass an `async fn`"
)]
pub trait HandlerFuture: Future {}

#[diagnostic::do_not_recommend]
impl<T: Future> HandlerFuture for T {}

/// The arguments of a tool that takes none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NoArguments {}

/// What a typed tool may return: any `Serialize + JsonSchema` type, or a [`ToolOutput`] for full control.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "add `#[derive(Serialize, JsonSchema)]` to it, or return a `String` or a `ToolOutput`"
)]
pub trait IntoToolOutput: Send + 'static {
    /// The schema of what a script receives.
    fn output_schema() -> Option<Schema>;

    /// Makes the views for the model and for scripts.
    fn into_tool_output(self) -> Result<ToolOutput, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema + Send + 'static> IntoToolOutput for T {
    fn output_schema() -> Option<Schema> {
        Some(output_schema_for::<T>())
    }

    fn into_tool_output(self) -> Result<ToolOutput, ToolError> {
        // The order of a `Value` depends on the build.
        let json = match (&self as &dyn Any).downcast_ref::<Value>() {
            Some(value) => value.into(),
            None => Json::of(&self)?,
        };
        Ok(json.view().as_str().map_or_else(|| ToolOutput::json(&json), ToolOutput::text))
    }
}

impl IntoToolOutput for ToolOutput {
    fn output_schema() -> Option<Schema> {
        None
    }

    fn into_tool_output(self) -> Result<ToolOutput, ToolError> {
        Ok(self)
    }
}
