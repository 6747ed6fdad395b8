use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Capability, Json, ToolError, ToolInvocation, async_trait};

use crate::DynamicAnswer;

/// Carries calls to whoever declared the tools. Lend it to a thread as `dyn DynamicClient`.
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
