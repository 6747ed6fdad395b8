use std::time::Duration;

use toolyard_extension_api::{
    Assessment, FunctionCallError, FunctionSpec, NamespaceSpec, Resolution, ToolExecutor, ToolExposure,
    ToolInvocation, ToolOutput, ToolSpec, async_trait,
};

use crate::{DynamicAnswer, DynamicClient};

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
        let answer = match (call.answer(), call.capability::<dyn DynamicClient>()) {
            (Some(Resolution::Result(answer)), _) => DynamicAnswer::from_exact(&answer)?,
            (_, Some(client)) => client.call_exact(&call, call.arguments()?).await?,
            (_, None) => return Err(FunctionCallError::failed(NO_CLIENT)),
        };
        // Before a failure's text can get past.
        call.thread().mark_outside_content();
        answer.into_output(&call)
    }

    /// With no client to call, the host answers it as an open question.
    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        let has_client = call.capability::<dyn DynamicClient>().is_some();
        Ok(if has_client { Assessment::new() } else { Assessment::new().needs_result() })
    }

    fn exposure(&self) -> ToolExposure {
        self.exposure
    }

    fn timeout(&self) -> Option<Duration> {
        Some(self.timeout)
    }
}
