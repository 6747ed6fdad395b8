//! A typed tool whose parameters depend on the step.

use toolyard_extension_api::{
    Assessment, Claims, Concurrency, FunctionCallError, Json, StepContext, ToolExecutor, ToolExposure,
    ToolInvocation, ToolOutput, ToolSpec, async_trait,
};

pub(crate) const NO_ENVIRONMENT: &str = "the thread has no environment";

pub(crate) struct Tailored<T> {
    tool: T,
    spec: ToolSpec,
}

impl<T: ToolExecutor> Tailored<T> {
    /// Keeps the tool's `environment_id` only where there is a choice, and then lists the ids.
    pub(crate) fn new(step: &StepContext, tool: T) -> Self {
        let tailored = Self { spec: tool.spec(), tool };
        let ids: Vec<_> = step.settings().environments.iter().map(|info| format!("`{}`", info.id)).collect();
        let description = format!("One of {}. By default the first.", ids.join(", "));
        let tailored = tailored.edit(|properties| {
            let id = Json::from(properties.at("environment_id")).with("description", &*description);
            properties.with("environment_id", id)
        });
        tailored.keep_if(ids.len() > 1, "environment_id")
    }

    /// Drops an optional parameter that this step has no use for.
    pub(crate) fn keep_if(self, useful: bool, parameter: &str) -> Self {
        if useful { self } else { self.edit(|properties| properties.without(parameter)) }
    }

    fn edit(mut self, edit: impl Fn(Json) -> Json) -> Self {
        for function in self.spec.functions_mut() {
            let schema = function.parameters.json();
            function.parameters = schema.with("properties", edit(schema.at("properties").into())).into();
        }
        self
    }
}

#[async_trait]
impl<T: ToolExecutor> ToolExecutor for Tailored<T> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        self.tool.handle(call).await
    }

    fn claims(&self, call: &ToolInvocation) -> Option<Claims> {
        self.tool.claims(call)
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        self.tool.assess(call).await
    }

    fn is_read_only(&self) -> bool {
        self.tool.is_read_only()
    }

    fn is_safe_to_repeat(&self) -> bool {
        self.tool.is_safe_to_repeat()
    }

    fn exposure(&self) -> ToolExposure {
        self.tool.exposure()
    }

    fn concurrency(&self) -> Concurrency {
        self.tool.concurrency()
    }
}
