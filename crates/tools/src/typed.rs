use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_core::future::BoxFuture;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use toolyard_protocol::{Claims, Grant, Schema, ToolName, ToolSpec, TruncationPolicy};

use crate::{
    Assessment, Concern, Concurrency, FunctionCallError, HandlerFuture, IntoToolOutput, OnCancel, SearchInfo,
    ToolArguments, ToolError, ToolExecutor, ToolExposure, ToolInvocation, ToolOutput, input_schema_for,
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
///
/// # What is mended
///
/// Before hooks see a call, what can mean only one thing is rewritten, at any depth and for every source of tools.
///
/// | The model sends | The tool gets | Unless |
/// |---|---|---|
/// | Nothing, or `null` | `{}` | |
/// | `null` for an optional property | No such property | Its schema allows `null` |
/// | `"1000"`, `"true"`, or an array or object in a string | The value | Its schema allows a string, or the text is not exactly such a value, as `"007"` is not |
/// | `1000.0` or `1e3` for an integer | `1000` | Its schema allows any number |
/// | A raw line feed or other control character in a string | That character. The history gets valid JSON | |
/// | A key twice | The last value, so that a guard and a server cannot disagree | |
/// | Half of a surrogate pair | U+FFFD | |
///
/// Of a union, the branches count whose required fields and tags the value has. JSON that is cut off is never
/// repaired, and an unknown argument under `additionalProperties: false` is refused. So is a key that starts with
/// `$serde_json::private::`, which `serde_json` would read as other JSON than hooks saw.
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
    TypedTool {
        name: name.into(),
        description: description.into().into(),
        schemas: Arc::new(LazyLock::new(|| (input_schema_for::<A>(), O::output_schema()))),
        handler: Arc::new(move |call| Ok(Box::pin(handler(call.arguments()?, call)))),
        render: None,
        claims: Vec::new(),
        assessors: Vec::new(),
        options: Options {
            exposure: ToolExposure::Direct,
            concurrency: Concurrency::Serial,
            on_cancel: OnCancel::Abort,
            search: SearchInfo::default(),
            timeout: None,
            output_limit: None,
            external_context: false,
            namespace_description: String::new(),
            is_strict: false,
            is_read_only: false,
            is_safe_to_repeat: false,
            is_allowed_in_plan_mode: false,
        },
    }
}

/// [`tool_fn`] for a handler that needs shared state, such as a client or a pool. Each call gets a clone of it.
///
/// ```
/// # use std::sync::Arc;
/// # use toolyard_tools::tool_fn_with;
/// # struct Shop;
/// # impl Shop { async fn refund(&self, _: u32, _: u64, _: &str) -> std::io::Result<bool> { Ok(true) } }
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Refund {
///     order: u32,
///     cents: u64,
/// }
///
/// let refund = tool_fn_with(Arc::new(Shop), "refund", "Pay money back.", |shop, args: Refund, call| async move {
///     Ok(shop.refund(args.order, args.cents, call.idempotency_key()).await?)
/// })
/// .writes(|args: &Refund| format!("order:{}", args.order))
/// .requires_approval_if(|args: &Refund| args.cents > 5_000)
/// .safe_to_repeat();
/// ```
pub fn tool_fn_with<S, A, O, F, Fut>(
    state: S,
    name: impl Into<ToolName>,
    description: impl Into<String>,
    handler: F,
) -> TypedTool<O>
where
    S: Clone + Send + Sync + 'static,
    A: ToolArguments,
    O: IntoToolOutput,
    F: Fn(S, A, ToolInvocation) -> Fut + Send + Sync + 'static,
    Fut: HandlerFuture<Output = Result<O, ToolError>> + Send + 'static,
{
    tool_fn(name, description, move |args, call| handler(state.clone(), args, call))
}

type Started<O> = Result<BoxFuture<'static, Result<O, ToolError>>, FunctionCallError>;
type Render<O> = Arc<dyn Fn(&O) -> String + Send + Sync>;
/// `None` if the arguments do not parse.
type Claim = Arc<dyn Fn(&ToolInvocation, Claims) -> Option<Claims> + Send + Sync>;
type Assessor = Arc<dyn Fn(&ToolInvocation, Assessment) -> Result<Assessment, ToolError> + Send + Sync>;

/// A tool made by [`tool_fn`], whose handler returns `O`. Clones share the handler and the schemas.
#[must_use]
pub struct TypedTool<O> {
    name: ToolName,
    description: Arc<str>,
    /// Of its input and output. Deriving them is most of a tool's cost, and a tool that is gated off needs neither.
    schemas: Arc<LazyLock<(Schema, Option<Schema>)>>,
    handler: Arc<dyn Fn(ToolInvocation) -> Started<O> + Send + Sync>,
    render: Option<Render<O>>,
    claims: Vec<Claim>,
    assessors: Vec<Assessor>,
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
    namespace_description: String,
    is_strict: bool,
    is_read_only: bool,
    is_safe_to_repeat: bool,
    is_allowed_in_plan_mode: bool,
}

impl<O> TypedTool<O> {
    /// Claims a key to itself, going by a call's arguments. It then overlaps with calls that claim only other keys.
    pub fn writes<A: DeserializeOwned>(mut self, key: impl Fn(&A) -> String + Send + Sync + 'static) -> Self {
        self.claims.push(Arc::new(move |call, claims| Some(claims.writes(key(&call.arguments().ok()?)))));
        self
    }

    /// Claims a key that it shares with other readers. It then waits only for calls that write that key, or everything.
    pub fn reads<A: DeserializeOwned>(mut self, key: impl Fn(&A) -> String + Send + Sync + 'static) -> Self {
        self.claims.push(Arc::new(move |call, claims| Some(claims.reads(key(&call.arguments().ok()?)))));
        self
    }

    /// Sets a call's whole [`Claims`], such as any number of keys, or none for a tool that only waits for other calls.
    pub fn with_claims<A: DeserializeOwned>(
        mut self,
        claims: impl Fn(&A) -> Claims + Send + Sync + 'static,
    ) -> Self {
        self.claims = vec![Arc::new(move |call, _| Some(claims(&call.arguments().ok()?)))];
        self
    }

    /// Asks before each call. A person may allow the tool for the rest of the thread.
    pub fn requires_approval(self) -> Self {
        self.with_assessment(|_: IgnoredAny, call, assessment| {
            let (words, grant) =
                (format!("every call of `{}`", call.planned_name()), json!(call.planned_name()));
            let concern = Concern::new("the tool asks before each call");
            Ok(assessment.asks(concern.with_standing(words, Grant::new("tool_fn", grant))))
        })
    }

    /// Asks before a call whose arguments pass `test`. A yes holds for that call only.
    pub fn requires_approval_if<A: DeserializeOwned>(
        self,
        test: impl Fn(&A) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with_assessment(move |args: A, _, assessment| {
            let concern = Concern::new("the tool asks before a call with these arguments");
            Ok(if test(&args) { assessment.asks(concern) } else { assessment })
        })
    }

    /// Adds to what a call [says that it will do](ToolExecutor::assess), such as a [`Concern`] in your own words.
    pub fn with_assessment<A: DeserializeOwned>(
        mut self,
        assess: impl Fn(A, &ToolInvocation, Assessment) -> Result<Assessment, ToolError> + Send + Sync + 'static,
    ) -> Self {
        self.assessors.push(Arc::new(move |call, assessment| assess(call.arguments()?, call, assessment)));
        self
    }

    /// Declares that it changes nothing. Its calls then start without a sync of the log, and are safe to repeat.
    pub fn read_only(mut self) -> Self {
        self.options.is_read_only = true;
        self.safe_to_repeat().allowed_in_plan_mode()
    }

    /// Lets it [run unasked in plan mode](ToolExecutor::is_allowed_in_plan_mode), although it is not read-only.
    pub fn allowed_in_plan_mode(mut self) -> Self {
        self.options.is_allowed_in_plan_mode = true;
        self
    }

    /// Lets a call that a crash interrupted run again, with the same [key](ToolInvocation::idempotency_key).
    pub fn safe_to_repeat(mut self) -> Self {
        self.options.is_safe_to_repeat = true;
        self
    }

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

    /// Adds searches that should find it, in a user's words. Each counts as one that has led to it.
    pub fn with_example_queries(mut self, queries: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.search.example_queries.extend(queries.into_iter().map(Into::into));
        self
    }

    /// Says what the tools of its namespace are for. One tool of a namespace is enough.
    pub fn with_namespace_description(mut self, description: impl Into<String>) -> Self {
        self.options.namespace_description = description.into();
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
        self.options.is_strict = true;
        self
    }
}

#[async_trait]
impl<O: IntoToolOutput> ToolExecutor for TypedTool<O> {
    fn spec(&self) -> ToolSpec {
        let (input, output) = &**self.schemas;
        let mut spec = ToolSpec::function(&self.name, &*self.description, input.clone());
        if let ToolSpec::Namespace(namespace) = &mut spec {
            namespace.description.clone_from(&self.options.namespace_description);
        }
        for function in spec.functions_mut() {
            (function.output_schema, function.strict) = (output.clone(), self.options.is_strict);
        }
        spec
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

    fn claims(&self, call: &ToolInvocation) -> Option<Claims> {
        // Arguments that do not parse may yet be mended by a hook.
        let all = || self.claims.iter().try_fold(Claims::nothing(), |claims, add| add(call, claims));
        (!self.claims.is_empty()).then(|| all().unwrap_or_else(Claims::writes_everything))
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        let add = |assessment, assess: &Assessor| Ok(assess(call, assessment)?);
        self.assessors.iter().try_fold(Assessment::new(), add)
    }

    fn is_read_only(&self) -> bool {
        self.options.is_read_only
    }

    fn is_allowed_in_plan_mode(&self) -> bool {
        self.options.is_allowed_in_plan_mode
    }

    fn is_safe_to_repeat(&self) -> bool {
        self.options.is_safe_to_repeat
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
            description: Arc::clone(&self.description),
            schemas: Arc::clone(&self.schemas),
            handler: Arc::clone(&self.handler),
            render: self.render.clone(),
            claims: self.claims.clone(),
            assessors: self.assessors.clone(),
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
