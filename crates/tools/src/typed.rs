use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_protocol::{Schema, ToolName, ToolSpec, TruncationPolicy};

use crate::{
    Concurrency, FunctionCallError, HandlerFuture, OnCancel, SearchInfo, ToolArguments, ToolError,
    ToolExecutor, ToolExposure, ToolInvocation, ToolOutput, input_schema_for, output_schema_for,
};

/// Makes a tool of an async function. Its schemas come from the argument and result types.
///
/// `name` is `tool` or `namespace.tool`. Doc comments on the argument's fields become their descriptions, and
/// `#[serde(deny_unknown_fields)]` refuses any others. The model reads a `String` result as it is, and any other as
/// JSON. The tool starts out direct and serial.
///
/// ```
/// use toolyard_tools::{Concurrency, ToolExecutor, tool_fn};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Add {
///     a: i32,
///     b: i32,
/// }
///
/// let add = tool_fn("math.add", "Add two integers.", |args: Add, _call| async move {
///     Ok(args.a.checked_add(args.b).ok_or("the sum does not fit in 32 bits")?)
/// })
/// .parallel();
/// assert_eq!(add.concurrency(), Concurrency::Parallel);
/// ```
pub fn tool_fn<A, O, F, Fut>(
    name: impl Into<ToolName>,
    description: impl Into<String>,
    handler: F,
) -> TypedTool<O>
where
    A: ToolArguments,
    O: IntoToolOutput,
    F: Fn(A, ToolInvocation) -> Fut + Send + Sync + 'static,
    Fut: HandlerFuture<Output = Result<O, ToolError>> + Send + 'static,
{
    let name = name.into();
    let mut spec = ToolSpec::function(&name, description, input_schema_for::<A>());
    for function in spec.functions_mut() {
        function.output_schema = O::output_schema();
    }
    TypedTool {
        name,
        spec,
        handler: Arc::new(move |call| Ok(Box::pin(handler(call.arguments()?, call)))),
        render: None,
        options: Options {
            exposure: ToolExposure::Direct,
            concurrency: Concurrency::Serial,
            on_cancel: OnCancel::Abort,
            search: SearchInfo::default(),
            timeout: None,
            output_limit: None,
            external_context: false,
        },
    }
}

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
        Ok(match serde_json::to_value(&self)? {
            Value::String(text) => ToolOutput::text(text),
            // From `self` again, because a `Value` forgets the order of fields.
            value => ToolOutput::text(serde_json::to_string(&self)?).with_value(value),
        })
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

type Started<O> = Result<BoxFuture<'static, Result<O, ToolError>>, FunctionCallError>;
type Render<O> = Arc<dyn Fn(&O) -> String + Send + Sync>;

/// A tool made by [`tool_fn`], whose handler returns `O`. Clones share the handler and the schemas.
#[must_use]
pub struct TypedTool<O> {
    name: ToolName,
    spec: ToolSpec,
    handler: Arc<dyn Fn(ToolInvocation) -> Started<O> + Send + Sync>,
    render: Option<Render<O>>,
    options: Options,
}

#[derive(Clone, Debug)]
struct Options {
    exposure: ToolExposure,
    concurrency: Concurrency,
    on_cancel: OnCancel,
    search: SearchInfo,
    timeout: Option<Duration>,
    output_limit: Option<TruncationPolicy>,
    external_context: bool,
}

impl<O> TypedTool<O> {
    /// Lets it run beside other parallel calls.
    pub fn parallel(mut self) -> Self {
        self.options.concurrency = Concurrency::Parallel;
        self
    }

    /// Keeps it out of the tool list until a search finds it.
    pub fn deferred(self) -> Self {
        self.with_exposure(ToolExposure::Deferred)
    }

    /// Sets how the model comes to know of it.
    pub fn with_exposure(mut self, exposure: ToolExposure) -> Self {
        self.options.exposure = exposure;
        self
    }

    /// Adds words that should find it in a search.
    pub fn with_keywords(mut self, keywords: impl Into<String>) -> Self {
        self.options.search.keywords = keywords.into();
        self
    }

    /// Says what the tools of its namespace are for. One tool of a namespace is enough.
    pub fn with_namespace_description(mut self, description: impl Into<String>) -> Self {
        if let ToolSpec::Namespace(namespace) = &mut self.spec {
            namespace.description = description.into();
        }
        self
    }

    /// Sets how long its handler may run.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// Sets how much of its output the model is shown.
    pub fn with_output_limit(mut self, limit: TruncationPolicy) -> Self {
        self.options.output_limit = Some(limit);
        self
    }

    /// Sets what the model reads. Scripts still get the typed result.
    pub fn with_model_text(mut self, render: impl Fn(&O) -> String + Send + Sync + 'static) -> Self {
        self.render = Some(Arc::new(render));
        self
    }

    /// Declares that its results hold text from outside, such as a web page.
    pub fn with_external_context(mut self) -> Self {
        self.options.external_context = true;
        self
    }

    /// On a cancel, gives its handler time to see [`ToolInvocation::cancellation`] and clean up.
    pub fn cleans_up_on_cancel(mut self) -> Self {
        self.options.on_cancel = OnCancel::CleanUp;
        self
    }

    /// Asks the provider to hold the model to the schema, if the schema qualifies for that.
    pub fn strict(mut self) -> Self {
        self.spec.functions_mut().iter_mut().for_each(|function| function.strict = true);
        self
    }
}

#[async_trait]
impl<O: IntoToolOutput> ToolExecutor for TypedTool<O> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let result = (self.handler)(call)?.await?;
        let text = self.render.as_ref().map(|render| render(&result));
        let mut output = result.into_tool_output()?;
        if let Some(text) = text {
            output = output.with_model_text(text);
        }
        Ok(if self.options.external_context { output.with_external_context() } else { output })
    }

    fn name(&self) -> ToolName {
        self.name.clone()
    }

    fn exposure(&self) -> ToolExposure {
        self.options.exposure
    }

    fn concurrency(&self) -> Concurrency {
        self.options.concurrency
    }

    fn search_info(&self) -> Option<SearchInfo> {
        Some(self.options.search.clone())
    }

    fn timeout(&self) -> Option<Duration> {
        self.options.timeout
    }

    fn output_limit(&self) -> Option<TruncationPolicy> {
        self.options.output_limit
    }

    fn on_cancel(&self) -> OnCancel {
        self.options.on_cancel
    }
}

impl<O> Clone for TypedTool<O> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            spec: self.spec.clone(),
            handler: Arc::clone(&self.handler),
            render: self.render.clone(),
            options: self.options.clone(),
        }
    }
}

impl<O> fmt::Debug for TypedTool<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TypedTool")
            .field("name", &self.name)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
