//! `execute_tool`: one call, from the queue to its ending.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_core::future::BoxFuture;
use toolyard_protocol::{CallOutcome, CallSource};
use toolyard_tools::{ToolInvocation, ToolOutput};
use tracing::Span;
use tracing::field::{Empty, display};

use super::content;
use super::metrics::measure;
use super::names::*;
use super::operation::Operation;
use super::parent::TraceParent;
use super::settings::takes_content;
use super::turn::Tally;

/// The span and the measurement of a call.
pub struct ToolSpan {
    operation: Operation,
    /// A name that the model made up would give metrics a series of its own.
    tool: String,
}

impl ToolSpan {
    /// `None` if nobody listens. `tags` is `None` for a tool that does not exist.
    pub fn begin<Tags: FnOnce() -> Vec<(&'static str, String)>>(
        call: &ToolInvocation,
        caller: Option<TraceParent>,
        tags: Option<Tags>,
    ) -> Option<Box<Self>> {
        let is_known = tags.is_some();
        let tool = || if is_known { call.tool().to_string() } else { OTHER.to_owned() };
        let make = || span_of(call, tool);
        let operation = Operation::begin(caller.map_or_else(make, |caller| caller.start(make)))?;
        if let Some(tags) = tags.filter(|_| !operation.span.is_disabled()) {
            let tags: Vec<_> = tags().iter().map(|(key, value)| format!("{key}={value}")).collect();
            operation.span.record("tags", &*call.thread().secrets().mask(&tags.join(" ")));
        }
        Some(Box::new(Self { operation, tool: tool() }))
    }

    /// Gives what runs the call in the span.
    pub fn wrapper<T: 'static>(
        &self,
    ) -> impl FnOnce(BoxFuture<'static, T>) -> BoxFuture<'static, T> + use<T> {
        let scope = self.operation.scope();
        |work| Box::pin(scope.around(work))
    }

    /// The parent of the calls that this one makes while it runs.
    pub fn as_parent(&self) -> TraceParent {
        TraceParent::open(self.operation.span.clone())
    }

    /// The same once it has ended, for a script that goes on. It does not keep the span open.
    pub fn as_past_parent(&self) -> Option<TraceParent> {
        TraceParent::named(&self.operation.span)
    }

    /// `handled` is the handler's time, if it ran.
    pub fn end(
        &self,
        call: &ToolInvocation,
        outcome: CallOutcome,
        output: Option<&ToolOutput>,
        (queued, handled, total): (Duration, Option<Duration>, Duration),
    ) {
        let (span, millis) = (&self.operation.span, |time: Duration| time.as_micros() as f64 / 1000.0);
        span.record("started", handled.is_some());
        span.record("aborted", outcome == CallOutcome::Aborted);
        span.record("outcome", display(outcome));
        span.record("queue_ms", millis(queued));
        span.record("handler_ms", millis(handled.unwrap_or_default()));
        span.record("total_ms", millis(total));
        let error = match outcome {
            CallOutcome::Failed => Some(TOOL_ERROR),
            CallOutcome::Blocked => Some("blocked"),
            _ => None,
        };
        let mut text = None;
        if takes_content(span) {
            let secrets = call.thread().secrets();
            text = output.map(ToolOutput::body_text);
            span.record(ARGUMENTS, content::text(call.payload().text(), &secrets));
            span.record(
                RESULT,
                text.as_ref().filter(|_| error.is_none()).map(|text| content::text(text, &secrets)),
            );
        }
        if let Some(kind) = error {
            self.operation.fail(kind, text.as_ref().map(|text| (text as _, call.thread())));
        }
        // One that waits is counted when it runs.
        if outcome != CallOutcome::Waiting {
            call.turn().data().get_or_default::<Tally>().calls.fetch_add(1, Relaxed);
            measure!(
                { TOOL_DURATION } = total.as_secs_f64(),
                { TOOL } = &*self.tool,
                { TOOL_TYPE } = "function",
                { AGENT } = call.step().settings().role.name(),
                { ERROR_TYPE } = error,
            );
        }
    }
}

/// A nested call's time is part of its parent's, so its span has another name and no durations.
fn span_of(call: &ToolInvocation, tool: impl Fn() -> String) -> Span {
    let tamed = |name: &str| content::name(name, &call.thread().secrets());
    macro_rules! span {
        ($name:literal, $($more:tt)*) => {
            tracing::info_span!(
                // Hosts' filters name it.
                target: "toolyard_core::dispatch::lifecycle",
                $name,
                thread_id = call.thread().id(),
                turn_id = call.turn().id(),
                call_id = tamed(call.call_id()),
                tool = %tamed(&call.tool().to_string()),
                started = Empty,
                aborted = Empty,
                outcome = Empty,
                tags = Empty,
                { NAME } = format_args!("{EXECUTE_TOOL} {}", tool()),
                { OPERATION } = EXECUTE_TOOL,
                { TOOL } = tool(),
                { TOOL_TYPE } = "function",
                { CALL_ID } = tamed(call.call_id()),
                { AGENT } = call.step().settings().role.name(),
                { CONVERSATION } = call.thread().id(),
                { ARGUMENTS } = Empty,
                { RESULT } = Empty,
                { MCP_METHOD } = Empty,
                { MCP_VERSION } = Empty,
                { REQUEST_ID } = Empty,
                { RPC_STATUS } = Empty,
                { TRANSPORT } = Empty,
                { ADDRESS } = Empty,
                { PORT } = Empty,
                { ERROR_TYPE } = Empty,
                { STATUS } = Empty,
                { STATUS_TEXT } = Empty,
                $($more)*
            )
        };
    }
    match call.source() {
        CallSource::Nested { parent_call_id, cell_id, .. } => {
            span!(
                "nested_tool_call",
                source = "nested",
                parent_call_id = tamed(parent_call_id),
                cell_id = cell_id.as_deref()
            )
        }
        _ => span!("tool_call", source = "direct", queue_ms = Empty, handler_ms = Empty, total_ms = Empty),
    }
}
