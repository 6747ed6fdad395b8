use std::time::Duration;

use tokio::time::Instant;
use toolyard_extension_api::{CallFinished, CallOutcome, CallSource, CallStarted, ToolInvocation, preview};
use tracing::Span;
use tracing::field::Empty;

use crate::contain::contain;
use crate::router::ToolRouter;

/// Publishes one start and one terminal outcome for a call, even if its task is dropped or panics.
pub(super) struct Lifecycle {
    router: ToolRouter,
    call: ToolInvocation,
    span: Span,
    submitted: Instant,
    started: Option<Instant>,
    handler_time: Option<Duration>,
    finished: bool,
}

impl Lifecycle {
    pub(super) fn new(router: ToolRouter, call: ToolInvocation) -> Self {
        let span = span_of(&call);
        if let Some(tool) = router.registry().get(call.tool()).filter(|_| !span.is_disabled()) {
            let tags = contain(|| tool.executor.telemetry_tags(&call)).unwrap_or_default();
            let tags: Vec<_> = tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
            span.record("tags", tags.join(" "));
        }
        Self {
            router,
            call,
            span,
            submitted: Instant::now(),
            started: None,
            handler_time: None,
            finished: false,
        }
    }

    pub(super) fn span(&self) -> Span {
        self.span.clone()
    }

    /// The time since the call was submitted.
    pub(super) fn elapsed(&self) -> Duration {
        self.submitted.elapsed()
    }

    /// Announces the call, unless that has been done.
    pub(super) fn start(&mut self) -> Instant {
        *self.started.get_or_insert_with(|| {
            let call = &self.call;
            self.router.installed().observers.tell(call.turn(), |observer| observer.call_started(call));
            call.emit(CallStarted::new(call.tool(), call.source().clone(), preview(call.payload().text())));
            Instant::now()
        })
    }

    pub(super) fn handler_ran(&mut self, time: Duration) {
        self.handler_time = Some(time);
    }

    pub(super) fn finish(mut self, outcome: CallOutcome, output: String) {
        self.publish(outcome, output);
    }

    /// A call that never left the queue has nothing to end.
    pub(super) fn put_aside(mut self) {
        self.finished = true;
        if self.started.is_some() {
            self.publish(CallOutcome::Waiting, String::new());
        }
    }

    fn publish(&mut self, outcome: CallOutcome, output: String) {
        self.finished = true;
        let started = self.start();
        let (call, span) = (&self.call, &self.span);
        span.record("started", self.handler_time.is_some());
        span.record("aborted", outcome == CallOutcome::Aborted);
        span.record("outcome", tracing::field::display(outcome));
        span.record("queue_ms", millis(started - self.submitted));
        span.record("handler_ms", millis(self.handler_time.unwrap_or_default()));
        span.record("total_ms", millis(self.elapsed()));
        self.router.installed().observers.tell(call.turn(), |observer| observer.call_finished(call, outcome));
        call.emit(CallFinished::new(
            call.tool(),
            call.source().clone(),
            outcome,
            millis(started.elapsed()),
            output,
        ));
    }
}

impl Drop for Lifecycle {
    fn drop(&mut self) {
        if !self.finished {
            let outcome = if std::thread::panicking() { CallOutcome::Failed } else { CallOutcome::Aborted };
            self.publish(outcome, String::new());
        }
    }
}

/// A nested call's time is part of its parent's, so its span has another name and no durations.
fn span_of(call: &ToolInvocation) -> Span {
    macro_rules! span {
        ($name:literal, $($more:tt)*) => {
            tracing::info_span!(
                $name,
                thread_id = call.thread().id(),
                turn_id = call.turn().id(),
                call_id = call.call_id(),
                tool = %call.tool(),
                started = Empty,
                aborted = Empty,
                outcome = Empty,
                tags = Empty,
                $($more)*
            )
        };
    }
    match call.source() {
        CallSource::Nested { parent_call_id, cell_id, .. } => {
            span!(
                "nested_tool_call",
                source = "nested",
                parent_call_id = &**parent_call_id,
                cell_id = cell_id.as_deref()
            )
        }
        _ => span!("tool_call", source = "direct", queue_ms = Empty, handler_ms = Empty, total_ms = Empty),
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
