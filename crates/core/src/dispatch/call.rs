//! One call's way from the gate to its ending.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use toolyard_extension_api::{
    CallOutcome, CallSource, CancellationToken, Diagnostic, Feature, FunctionCallError, HistoryEntry,
    OutputStore, PlannedTool, ToolInvocation, ToolName, ToolOutput, TurnContext,
};
use tracing::Instrument;

use super::gate::{Gate, Ticket};
use super::handler::{self, Handled};
use super::hooks::{Hooks, withheld};
use super::intake::{Request, check_arguments};
use super::lifecycle::Lifecycle;
use super::nested::Nesting;
use super::timer::Timer;
use super::{approval, lock, report_fault};
use crate::ToolRouter;
use crate::contain::{contain, seconds, supervise};
use crate::images::fit_output;
use crate::router::Registered;

/// A tool broke an internal contract. Its call has a failed output, calls that have not started are not run, and the
/// turn should end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tool `{tool}` broke its contract: {message}")]
#[non_exhaustive]
pub struct FatalError {
    /// The tool.
    pub tool: ToolName,
    /// Its call.
    pub call_id: Arc<str>,
    /// What it said, or what it did wrong.
    pub message: String,
}

/// What the calls of a turn share. A nested call can outlive the step that began it, so this is not the runtime's.
#[derive(Default)]
pub(crate) struct TurnCalls {
    tasks: TaskTracker,
    pub(super) nested_gates: Mutex<Vec<Gate>>,
    pub(super) nested_count: AtomicU64,
    pub(super) context: Mutex<Vec<String>>,
    pub(super) fatal: Mutex<Option<FatalError>>,
    warned: Mutex<HashSet<ToolName>>,
}

impl TurnCalls {
    pub(crate) fn of(turn: &TurnContext) -> Arc<Self> {
        turn.data().get_or_default()
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        call: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tasks.spawn(call)
    }

    /// Waits until every call has published its outcome, also one whose caller has stopped waiting.
    pub(crate) async fn settled(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn add_context(&self, text: String) {
        lock(&self.context).push(text);
    }
}

/// How a call ended.
pub(super) struct Ending {
    pub(super) outcome: CallOutcome,
    pub(super) output: ToolOutput,
    /// Whether the output is the tool's own, so that a script gets its value and not an error.
    pub(super) has_value: bool,
}

impl Ending {
    pub(super) fn error(outcome: CallOutcome, text: impl Into<String>) -> Self {
        Self { outcome, output: ToolOutput::text(text).unsuccessful(), has_value: false }
    }

    /// Stands in for the ending of a task that panicked outside the handler, or whose runtime shut down.
    pub(super) fn lost() -> Self {
        Self::error(
            CallOutcome::Failed,
            "Tool call failed: it stopped without a result, and may have taken effect.",
        )
    }

    /// What enters the history, cut to the call's limit and with its images fitted.
    pub(super) async fn into_entry(self, router: &ToolRouter, call: &ToolInvocation) -> HistoryEntry {
        let mut hint = None;
        if let Some(store) =
            call.capability::<dyn OutputStore>().filter(|_| self.output.exceeds(call.output_limit()))
        {
            let kept = async { store.keep(call, self.output.model_text()).await };
            match supervise(Some(router.installed().limits.cleanup_timeout), kept).await {
                Ok(kept) => hint = Some(kept),
                Err(fault) => {
                    call.emit(Diagnostic::warning(format!("the whole output is not kept: the store {fault}")))
                }
            }
        }
        let mut entry = self.output.into_entry(
            call.payload().kind(),
            call.call_id(),
            call.output_limit(),
            hint.as_deref(),
        );
        fit_output(&mut entry, call.step().model(), grace(router, call.cancellation())).await;
        entry
    }
}

/// Who makes a call, and under which id.
pub(super) struct Origin {
    pub(super) call_id: Arc<str>,
    pub(super) source: CallSource,
    /// How many running tools stand between it and the model.
    pub(super) depth: usize,
    pub(super) caller_timer: Option<Arc<Timer>>,
}

impl Origin {
    pub(super) fn direct(call_id: Arc<str>) -> Self {
        Self { call_id, source: CallSource::Direct, depth: 0, caller_timer: None }
    }
}

/// Queues a call at `gate` now. The future runs it, and should be spawned.
pub(super) fn begin(
    router: &ToolRouter,
    gate: &Gate,
    cancel: &CancellationToken,
    origin: Origin,
    request: Request,
) -> (ToolInvocation, impl Future<Output = Ending> + Send + use<>) {
    let planned = router.plan().get(&request.tool);
    let ticket = match (planned, request.refusal) {
        (Some(planned), None) => Ok(gate.enqueue(planned.concurrency())),
        (_, refusal) => Err(refusal.unwrap_or_default()),
    };
    let step = router.step();
    let limit = planned.and_then(PlannedTool::output_limit).unwrap_or(step.model().truncation_policy);
    let timer = Timer::under(origin.caller_timer);
    let nesting = Arc::new(Nesting {
        router: router.clone(),
        runtime: Handle::current(),
        depth: origin.depth + 1,
        timer: Arc::clone(&timer),
    });
    let (tool, payload, token) = (request.tool, request.payload, cancel.child_token());
    let call = ToolInvocation::new(
        step.clone(),
        origin.call_id,
        tool,
        origin.source,
        payload,
        token,
        limit,
        nesting,
    );
    let lifecycle = Lifecycle::new(router.clone(), call.clone());
    let span = lifecycle.span();
    (call.clone(), run(router.clone(), call, ticket, lifecycle, timer, cancel.clone()).instrument(span))
}

/// `outer` is the caller's token. The call's own also fires on a time-out.
async fn run(
    router: ToolRouter,
    call: ToolInvocation,
    ticket: Result<Ticket, String>,
    mut lifecycle: Lifecycle,
    timer: Arc<Timer>,
    outer: CancellationToken,
) -> Ending {
    let tool = router.registry().get(call.tool());
    let hooks = Hooks { all: &router.installed().hooks, tool };
    let mut running = Running { router: &router, hooks, call, timer, lifecycle: &mut lifecycle };
    // Held until the outcome is published, so that serial calls never appear to overlap.
    let mut _permit = None;
    let mut ending = match (tool, ticket) {
        (Some(tool), Ok(ticket)) => match unless_cancelled(running.call.cancellation(), ticket).await {
            // A cancel reaches the calls one by one, and the first to leave must not let the next one in.
            Some(permit) if !outer.is_cancelled() => {
                _permit = permit;
                running.lifecycle.start();
                running.execute(tool).await
            }
            _ => running.aborted(tool, None),
        },
        (_, ticket) => {
            running.lifecycle.start();
            Ending::error(CallOutcome::Failed, ticket.err().unwrap_or_default())
        }
    };
    if ending.outcome == CallOutcome::Failed {
        running.within_grace(&outer, running.hooks.failed(&running.call, &mut ending)).await;
    }
    // Every reader is served from here, and every cut comes later.
    ending.output.mask(&running.call.thread().secrets());
    lifecycle.finish(ending.outcome, ending.output.log_preview());
    ending
}

struct Running<'a> {
    router: &'a ToolRouter,
    hooks: Hooks<'a>,
    call: ToolInvocation,
    timer: Arc<Timer>,
    lifecycle: &'a mut Lifecycle,
}

impl Running<'_> {
    async fn execute(&mut self, tool: Registered<'_>) -> Ending {
        if let Some(fatal) = &*lock(&TurnCalls::of(self.call.turn()).fatal) {
            let text =
                format!("Tool call not run: the turn is ending, because `{}` failed before it.", fatal.tool);
            return Ending::error(CallOutcome::Aborted, text);
        }
        let token = self.call.cancellation().clone();
        match unless_cancelled(&token, self.hooks.before(&mut self.call)).await {
            Some(Err(text)) => return Ending::error(CallOutcome::Blocked, text),
            Some(Ok(())) if !token.is_cancelled() => {}
            _ => return self.aborted(tool, None),
        }
        if let Err(error) = self.admit(tool) {
            return self.failure(error);
        }
        // Last, so that the approver sees the input that will run, and only one that can.
        match approval::obtain(tool.planned, &self.call).await {
            _ if token.is_cancelled() => return self.aborted(tool, None),
            Err(text) => return Ending::error(CallOutcome::Blocked, text),
            Ok(()) => {}
        }
        let started = Instant::now();
        let handled = handler::run(tool, &self.call, &self.timer, &self.router.installed().limits).await;
        self.lifecycle.handler_ran(started.elapsed());
        match handled {
            Handled::Returned(Ok(output)) => self.deliver(output).await,
            Handled::Returned(Err(error)) => self.failure(error),
            Handled::Cancelled(partial) => {
                self.aborted(tool, partial.inspect(|output| self.note_origin(output)))
            }
            Handled::TimedOut(limit, partial) => {
                let partial = partial.inspect(|output| self.note_origin(output));
                let partial = partial.map(|output| format!(" Its output so far:\n{}", output.model_text()));
                let (limit, partial) = (seconds(limit), partial.unwrap_or_default());
                let text = format!(
                    "Tool call timed out after {limit} and was stopped. It may have taken effect.{partial}"
                );
                Ending::error(CallOutcome::Failed, text)
            }
        }
    }

    fn admit(&self, tool: Registered<'_>) -> Result<(), FunctionCallError> {
        let kind = self.call.payload().kind();
        let accepted = contain(|| match tool.executor.payload_kinds() {
            Some(kinds) => kinds.contains(&kind),
            None => tool.planned.spec().payload_kind() == Some(kind),
        });
        let broken = |fault: String| report_fault(&self.call, &format!("`{}`", self.call.tool()), &fault);
        if !accepted.map_err(broken).map_err(FunctionCallError::failed)? {
            return Err(FunctionCallError::Fatal(
                "its handler does not take the form of call that its spec asks for".into(),
            ));
        }
        let warning =
            check_arguments(tool.planned, self.call.payload()).map_err(FunctionCallError::RespondToModel)?;
        if let Some(warning) = warning
            && lock(&TurnCalls::of(self.call.turn()).warned).insert(self.call.tool().clone())
        {
            self.call.emit(Diagnostic::warning(warning));
        }
        Ok(())
    }

    async fn deliver(&self, output: ToolOutput) -> Ending {
        self.note_origin(&output);
        if !output.is_success() {
            return Ending { outcome: CallOutcome::Failed, output, has_value: true };
        }
        let checked = self.within_grace(self.call.cancellation(), self.hooks.after(&self.call, output)).await;
        match checked
            .unwrap_or_else(|| Err(withheld("the turn was cancelled before its hooks had finished".into())))
        {
            Ok(output) => Ending { outcome: CallOutcome::Completed, output, has_value: true },
            Err(text) => Ending::error(CallOutcome::Completed, text),
        }
    }

    fn note_origin(&self, output: &ToolOutput) {
        if output.has_external_context()
            && self.call.step().enabled(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY)
        {
            self.call.thread().mark_memory_polluted();
        }
    }

    fn failure(&self, error: FunctionCallError) -> Ending {
        let FunctionCallError::Fatal(message) = error else {
            return Ending::error(CallOutcome::Failed, error.to_string());
        };
        let ending = Ending::error(CallOutcome::Failed, FunctionCallError::failed(&message).to_string());
        let message = self.call.thread().secrets().mask(&message).into_owned();
        let fatal =
            FatalError { tool: self.call.tool().clone(), call_id: self.call.call_id().into(), message };
        lock(&TurnCalls::of(self.call.turn()).fatal).get_or_insert(fatal);
        ending
    }

    fn aborted(&self, tool: Registered<'_>, partial: Option<ToolOutput>) -> Ending {
        let elapsed = self.lifecycle.elapsed();
        let text = contain(|| tool.executor.aborted_text(elapsed, partial.as_ref()));
        let plain = |_| format!("aborted by user after {:.1}s", elapsed.as_secs_f64());
        Ending::error(CallOutcome::Aborted, text.unwrap_or_else(plain))
    }

    /// Awaits `work`, but for no longer than the clean-up time once `cancel` has fired.
    async fn within_grace<T>(&self, cancel: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = grace(self.router, cancel) => None,
        }
    }
}

/// Ends the clean-up time after `cancel` has fired.
async fn grace(router: &ToolRouter, cancel: &CancellationToken) {
    cancel.cancelled().await;
    tokio::time::sleep(router.installed().limits.cleanup_timeout).await;
}

async fn unless_cancelled<T>(cancel: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => None,
        result = work => Some(result),
    }
}
