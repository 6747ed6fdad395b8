use std::time::Duration;

use toolyard_extension_api::{
    FunctionCallError, FunctionSpec, NamespaceSpec, ToolExecutor, ToolExposure, ToolInvocation, ToolOutput,
    ToolSpec, async_trait,
};

use crate::DynamicClient;

pub(crate) const NO_CLIENT: &str = "the thread has no `DynamicClient`, so nobody could answer";

/// One declared function.
pub(crate) struct DynamicTool {
    spec: ToolSpec,
    exposure: ToolExposure,
    timeout: Duration,
}

impl DynamicTool {
    /// `function` is one of those of `declared`.
    pub(crate) fn new(declared: &ToolSpec, function: &FunctionSpec, timeout: Duration) -> Self {
        let exposure = if function.defer_loading { ToolExposure::Deferred } else { ToolExposure::Direct };
        // Without `defer_loading`, which belongs on search results only.
        let function = FunctionSpec::new(&function.name, &function.description, function.parameters.clone());
        let spec = match declared {
            ToolSpec::Namespace(namespace) => {
                NamespaceSpec::new(&namespace.name, &namespace.description, vec![function]).into()
            }
            _ => function.into(),
        };
        Self { spec, exposure, timeout }
    }
}

#[async_trait]
impl ToolExecutor for DynamicTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let client =
            call.capability::<dyn DynamicClient>().ok_or_else(|| FunctionCallError::failed(NO_CLIENT))?;
        client.call(&call, call.arguments()?).await?.into_output(&call)
    }

    fn exposure(&self) -> ToolExposure {
        self.exposure
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.timeout)
    }
}
