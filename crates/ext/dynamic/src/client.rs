use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{Capability, ToolError, ToolInvocation, async_trait};

use crate::DynamicAnswer;

/// Carries calls to whoever declared the tools. Lend it to a thread as `dyn DynamicClient`.
#[async_trait]
pub trait DynamicClient: Send + Sync + 'static {
    /// Answers one call of `call.tool()`. The arguments fit the declared schema.
    ///
    /// Return an error as soon as the client is known to be gone; the model reads its text. A cancel or the time-out
    /// drops the future.
    async fn call(&self, call: &ToolInvocation, arguments: Value) -> Result<DynamicAnswer, ToolError>;
}

impl Capability for dyn DynamicClient {}
