use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use toolyard_protocol::{Claims, EventKind, PayloadKind, ToolName, ToolPayload, ToolSpec, TruncationPolicy};

use crate::{Assessment, FunctionCallError, HookInput, StepContext, ToolInvocation, ToolOutput};

/// A tool: its spec, its handler, and how it is to be run.
///
/// For a function with typed arguments, [`tool_fn`](crate::tool_fn) is shorter. Implement this for a freeform tool,
/// or one whose schema is known only at run time. Only `spec` and `handle` are required.
///
/// ```
/// use toolyard_protocol::{FreeformFormat, FreeformSpec, ToolSpec};
/// use toolyard_tools::{FunctionCallError, ToolExecutor, ToolInvocation, ToolOutput};
///
/// struct Shout;
///
/// #[async_trait::async_trait]
/// impl ToolExecutor for Shout {
///     fn spec(&self) -> ToolSpec {
///         FreeformSpec::new("shout", "Repeat the input in capitals.", FreeformFormat::Text).into()
///     }
///
///     async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
///         Ok(ToolOutput::text(call.payload().text().to_uppercase()))
///     }
/// }
///
/// assert_eq!(Shout.name().name(), "shout");
/// ```
#[async_trait]
pub trait ToolExecutor: Send + Sync + 'static {
    /// What the model is told. A namespaced tool gives a namespace that holds only itself.
    fn spec(&self) -> ToolSpec;

    /// Runs one call. A function's arguments have already been checked against its schema.
    ///
    /// Do not block the thread: a cancel or a time-out can stop a handler only where it awaits.
    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError>;

    /// The name that calls are routed by. By default, the spec's.
    fn name(&self) -> ToolName {
        self.spec().tool_names().into_iter().next().unwrap_or_else(|| ToolName::plain(""))
    }

    /// How the model comes to know of it.
    fn exposure(&self) -> ToolExposure {
        ToolExposure::Direct
    }

    /// Whether it may run beside other calls.
    fn concurrency(&self) -> Concurrency {
        Concurrency::Serial
    }

    /// What this call needs to itself, going by its arguments alone. `None` leaves that to [`Self::concurrency`].
    fn claims(&self, call: &ToolInvocation) -> Option<Claims> {
        let _ = call;
        None
    }

    /// What this call would do, once its claims are held. It must change nothing, and may run more than once.
    ///
    /// A question about what is declared here comes before the handler starts, and so can wait for days. An error is
    /// the call's output.
    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        let _ = call;
        Ok(Assessment::new())
    }

    /// Whether it changes nothing, so that its start need not reach the disk first.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Whether a call that a crash interrupted may run again. By default, if the tool is read-only.
    fn is_safe_to_repeat(&self) -> bool {
        self.is_read_only()
    }

    /// Whether it runs unasked in plan mode. By default, if the tool is read-only.
    ///
    /// Say so too if it acts only through an environment, other tools or child threads, which that mode restrains.
    fn is_allowed_in_plan_mode(&self) -> bool {
        self.is_read_only()
    }

    /// What a search knows of it beyond its spec. `None` keeps it out of searches.
    fn search_info(&self) -> Option<SearchInfo> {
        Some(SearchInfo::default())
    }

    /// How long its handler may run. `None` leaves that to the host.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// How much of its output the model is shown. `None` leaves that to the model's policy.
    fn output_limit(&self) -> Option<TruncationPolicy> {
        None
    }

    /// The forms of call that its handler takes. `None` means the form of its spec.
    fn payload_kinds(&self) -> Option<&[PayloadKind]> {
        None
    }

    /// What happens to its handler on a cancel or a time-out.
    fn on_cancel(&self) -> OnCancel {
        OnCancel::Abort
    }

    /// What the model reads after a cancel. `partial` is what the handler returned while it cleaned up.
    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        let _ = partial;
        format!("aborted by user after {:.1}s", elapsed.as_secs_f64())
    }

    /// Keys and values for the call's trace span.
    fn telemetry_tags(&self, call: &ToolInvocation) -> Vec<(&'static str, String)> {
        let _ = call;
        Vec::new()
    }

    /// The call as hooks see it. What post hooks see of the result is set on the [`ToolOutput`].
    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        HookInput::of(call)
    }

    /// The payload to run when a hook has replaced the input that [`Self::hook_input`] showed it.
    fn apply_hook_rewrite(
        &self,
        call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        HookInput::payload_from(call.payload().kind(), input)
    }

    /// A reader of one call's input while the model is still writing it.
    fn argument_consumer(&self, step: &StepContext) -> Option<Box<dyn ArgumentConsumer>> {
        let _ = step;
        None
    }
}

/// How a model comes to know of a tool. Every one of these can be called by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolExposure {
    /// In the request's tool list, and open to scripts.
    Direct,
    /// Found by search, and open to scripts.
    Deferred,
    /// In the request's tool list, and closed to scripts.
    DirectModelOnly,
    /// Never announced, and closed to scripts. To forbid a tool, remove it instead.
    Hidden,
}

impl ToolExposure {
    /// Whether it belongs in the request's tool list.
    pub fn is_direct(self) -> bool {
        matches!(self, Self::Direct | Self::DirectModelOnly)
    }

    /// Whether a script or another tool may call it.
    pub fn is_nestable(self) -> bool {
        matches!(self, Self::Direct | Self::Deferred)
    }
}

impl fmt::Display for ToolExposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Deferred => "deferred",
            Self::DirectModelOnly => "direct_model_only",
            Self::Hidden => "hidden",
        })
    }
}

/// Whether a tool may run beside other calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Concurrency {
    /// It waits for earlier calls, and later ones wait for it.
    Serial,
    /// It overlaps with other parallel calls.
    Parallel,
}

/// What happens to a handler on a cancel or a time-out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnCancel {
    /// Its future is dropped.
    Abort,
    /// It sees its cancellation token fire, and has a bounded time to clean up and return.
    CleanUp,
}

/// What a search knows of a tool beyond its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchInfo {
    /// Where the tool comes from, such as an MCP server. By default its namespace.
    pub source: Option<String>,
    /// More words that should find it.
    pub keywords: String,
    /// Other names by which a query may name it.
    pub aliases: Vec<String>,
    /// Searches that should find it. Each counts as one that has led to it.
    pub example_queries: Vec<String>,
}

/// Turns a call's input into previews while the model is still writing it. It must execute nothing.
pub trait ArgumentConsumer: Send {
    /// Takes the next piece, and may give an event for the host.
    fn push(&mut self, delta: &str) -> Option<EventKind>;

    /// Called once when the input has ended, for a last event.
    fn finish(&mut self) -> Option<EventKind> {
        None
    }
}
