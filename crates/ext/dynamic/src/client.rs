use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Capability, Json, ToolError, ToolInvocation, async_trait};

use crate::DynamicAnswer;

/// Carries calls to whoever declared the tools. Lend it to a thread as `dyn DynamicClient`.
///
/// A `serde_json::Value` may sort keys and round wide numbers, and takes up to 100 times the memory of its text. A
/// host that passes JSON on uses the forms that take a `Json`, as `serve` does: `Declarations::from_exact`,
/// `DynamicClient::call_exact` and `DynamicAnswer::from_exact`.
///
/// A time-out or a cancel drops the future of `call`.
#[async_trait]
pub trait DynamicClient: Send + Sync + 'static {
    /// Answers one call of `call.tool()`. The arguments fit the declared schema.
    ///
    /// Return an error as soon as the client is known to be gone; the model reads its text. A cancel or the time-out
    /// drops the future.
    async fn call(&self, call: &ToolInvocation, arguments: Value) -> Result<DynamicAnswer, ToolError>;

    /// [`Self::call`], with the order of keys and the digits that the model wrote, and in the memory of their text.
    ///
    /// This is the one that gets called. A client that passes the arguments on should implement it.
    async fn call_exact(&self, call: &ToolInvocation, arguments: Json) -> Result<DynamicAnswer, ToolError> {
        self.call(call, arguments.to_value()).await
    }
}

impl Capability for dyn DynamicClient {}
