use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use tracing::Span;

/// A span's place in its trace, as W3C's `traceparent` and `tracestate`.
pub(super) type Carrier = HashMap<String, String>;

type Inject = dyn Fn(&Span, &mut Carrier) + Send + Sync;
type Adopt = dyn Fn(&Span, &Carrier) + Send + Sync;

pub(super) struct Propagation {
    pub(super) inject: Box<Inject>,
    pub(super) adopt: Box<Adopt>,
}

static INSTALLED: OnceLock<Telemetry> = OnceLock::new();

/// What this process's spans hold, and how they reach other programs. Like a subscriber, it is set once.
///
/// ```
/// toolyard_extension_api::telemetry::Telemetry::new().content(true).install()?;
/// # Ok::<(), toolyard_extension_api::telemetry::AlreadyInstalled>(())
/// ```
///
/// # With OpenTelemetry
///
/// With `tracing-opentelemetry` 0.34, and a `tracer` and a `meter_provider` from the SDK:
///
/// ```ignore
/// tracing_subscriber::registry()
///     .with(tracing_opentelemetry::layer().with_tracer(tracer))
///     .with(tracing_opentelemetry::MetricsLayer::new(meter_provider))
///     .init();
/// Telemetry::new()
///     .propagation(
///         |span, carrier| TraceContextPropagator::new().inject_context(&span.context(), carrier),
///         |span, carrier| _ = span.set_parent(TraceContextPropagator::new().extract(carrier)),
///     )
///     .install()?;
/// ```
///
/// Spans are at the info level, with targets that start with `toolyard`. Measurements are events at the trace level
/// with the target `toolyard::metrics`, so put a level filter on the log's layer and not on the registry. An event
/// cannot carry a unit or buckets: `telemetry::Metric::named` has them, for a view.
///
/// # Spans
///
/// | Exported as | In `tracing` | Covers | Attributes |
/// |---|---|---|---|
/// | `invoke_agent {role}` | `invoke_agent` | A turn, until it ends or waits. Going on starts another span | `gen_ai.` `agent.name`, `provider.name`, `request.model`; `toolyard.turn.id`, `toolyard.outcome` |
/// | `chat {model}` | `chat` | A request with the client's retries, or one for a summary. After a broken stream comes another span | `gen_ai.provider.name`; `gen_ai.request.` `model`, `stream`, `max_tokens`, `temperature`, `reasoning.level`; `gen_ai.response.` `model`, `finish_reasons` (an array as JSON text), `time_to_first_chunk`; `gen_ai.usage.*`; `server.*` |
/// | `execute_tool {tool}` | `tool_call`, `nested_tool_call` | A call, from the queue to its ending. A tool that does not exist is `_OTHER` | `gen_ai.tool.` `name`, `type`, `call.id`; `gen_ai.agent.name`; for an MCP tool, those of the next row |
/// | `{method}` | `mcp_request` | Any other request to an MCP server | `mcp.method.name`, `mcp.protocol.version`, `jsonrpc.request.id`, `rpc.response.status_code`, `network.transport`, `server.*` |
///
/// The first three also have `gen_ai.operation.name` and `gen_ai.conversation.id`, which is the thread's id. A
/// failure sets the status and `error.type`, such as `tool_error`, `blocked`, `rate_limit` or `budget`. A cancel is
/// no failure.
///
/// A call's span has these fields too:
///
/// | Span | Fields |
/// |---|---|
/// | Both | `thread_id`, `turn_id`, `call_id`, `tool`, `source`, `started` (the handler ran), `aborted`, `outcome`, `tags` (the tool's own, as `key=value`) |
/// | `tool_call` | `queue_ms`, `handler_ms`, `total_ms` |
/// | `nested_tool_call` | `parent_call_id`, `cell_id`. It has no durations, since its time is part of its parent's |
///
/// # Metrics
///
/// | Prefix | Histograms | Counters |
/// |---|---|---|
/// | `gen_ai.invoke_agent.` | `duration`, `inference_calls`, `tool_calls` | |
/// | `gen_ai.client.inference.` | `duration`, `time_to_first_chunk`, `operation.input_tokens`, `operation.output_tokens` | `usage.` `input_tokens`, `output_tokens`, `cache_read.input_tokens`, `cache_write.input_tokens`, `reasoning.output_tokens` |
/// | `gen_ai.execute_tool.` | `duration` | |
/// | `mcp.client.` | `operation.duration`, `session.duration` | |
///
/// # Passing the trace on
///
/// | To | How |
/// |---|---|
/// | An MCP server | `traceparent` and `tracestate` in each request's `params._meta` |
/// | A command or a hook | `TRACEPARENT` and `TRACESTATE` name the call's span |
/// | A child agent | Each of its turns is under the call that asked for it |
/// | Your own tool's requests, processes and tasks | `telemetry::trace_fields()`, `trace_variables()` and `TraceParent::current()` |
///
/// No child process inherits the host's own `TRACEPARENT`, `TRACESTATE` or `OTEL_EXPORTER_OTLP_…HEADERS`, nor an
/// endpoint that has a query, but for an MCP server whose `env_vars` names them. A `LocalEnvironment` has the
/// headers' values masked like its other secrets.
///
/// In a host without `propagation`, other programs get nothing, a child's turn keeps its parent's span open until
/// it ends, and the calls that a script makes after `exec` has returned have no parent.
///
/// # Content
///
/// Spans hold no messages, arguments, results or texts of errors, unless `Telemetry::content(true)` asks for them.
/// They then have `gen_ai.system_instructions`, `gen_ai.input.messages`, `gen_ai.output.messages`,
/// `gen_ai.tool.call.arguments`, `gen_ai.tool.call.result` and a description in their status.
///
/// The thread's secrets are masked. Each text is then cut to 8 KiB, and a request keeps its newest 64 KiB of
/// messages. Images and reasoning are left out.
#[derive(Default)]
#[must_use = "it has no effect until `install` is called"]
pub struct Telemetry {
    content: bool,
    propagation: Option<Propagation>,
}

/// [`Telemetry::install`] was called a second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("telemetry settings are already installed; install them once, beside the subscriber")]
#[non_exhaustive]
pub struct AlreadyInstalled;

impl Telemetry {
    /// The defaults: no content, and no propagation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether spans hold messages, arguments, results and the texts of errors. They are masked and cut.
    pub fn content(self, content: bool) -> Self {
        Self { content, ..self }
    }

    /// Passes traces on to MCP servers, commands and hooks.
    ///
    /// `inject` writes a span's `traceparent` and `tracestate` into the map. `adopt` gives a new span the parent that
    /// such a map names, so that work which outlives a call does not keep the call's span open.
    pub fn propagation(
        self,
        inject: impl Fn(&Span, &mut HashMap<String, String>) + Send + Sync + 'static,
        adopt: impl Fn(&Span, &HashMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        Self { propagation: Some(Propagation { inject: Box::new(inject), adopt: Box::new(adopt) }), ..self }
    }

    /// Makes these the settings of the whole process.
    pub fn install(self) -> Result<(), AlreadyInstalled> {
        INSTALLED.set(self).map_err(|_| AlreadyInstalled)
    }
}

impl fmt::Debug for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Telemetry")
            .field("content", &self.content)
            .field("propagation", &self.propagation.is_some())
            .finish()
    }
}

pub(super) fn takes_content(span: &Span) -> bool {
    !span.is_disabled() && INSTALLED.get().is_some_and(|settings| settings.content)
}

pub(super) fn propagation() -> Option<&'static Propagation> {
    INSTALLED.get()?.propagation.as_ref()
}
