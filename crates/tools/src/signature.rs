//! Names for the bounds of [`tool_fn`](crate::tool_fn), so that the compiler can say how to meet them.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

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
