use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::telemetry::{ToolSpan, TraceParent};
use toolyard_extension_api::{CallFinished, CallOutcome, CallStarted, ToolInvocation, ToolOutput, preview};

use super::context::CallContext;
use crate::contain::contain;

/// Publishes one start and one terminal outcome for a call, even if its task is dropped or panics.
pub(super) struct Lifecycle {
    context: Arc<CallContext>,
    call: ToolInvocation,
    span: Option<Box<ToolSpan>>,
    submitted: Instant,
    started: Option<Instant>,
    handler_time: Option<Duration>,
    finished: bool,
}

impl Lifecycle {
    pub(super) fn new(context: Arc<CallContext>, call: ToolInvocation, caller: Option<TraceParent>) -> Self {
        let (tool, own) = (context.router.registry().get(call.tool()), &call);
        let tags = tool.map(|tool| move || contain(|| tool.executor.telemetry_tags(own)).unwrap_or_default());
        let span = ToolSpan::begin(&call, caller, tags);
        if let Some(span) = &span {
            *lock(&context.as_parent) = Some(span.as_parent());
        }
        Self {
            context,
            call,
            span,
            submitted: Instant::now(),
            started: None,
            handler_time: None,
            finished: false,
        }
    }

    /// Runs the future that `work` makes of it in the call's span.
    pub(super) fn traced<T: 'static>(
        self,
        work: impl FnOnce(Self) -> BoxFuture<'static, T>,
    ) -> BoxFuture<'static, T> {
        match self.span.as_ref().map(|span| span.wrapper()) {
            Some(wrap) => wrap(work(self)),
            None => work(self),
        }
    }

    /// The time since the call was submitted.
    pub(super) fn elapsed(&self) -> Duration {
        self.submitted.elapsed()
    }

    /// Announces the call, unless that has been done.
    pub(super) fn start(&mut self) -> Instant {
        *self.started.get_or_insert_with(|| {
            let call = &self.call;
            self.context
                .router
                .installed()
                .observers
                .tell(call.turn(), |observer| observer.call_started(call));
            call.emit(CallStarted::new(call.tool(), call.source().clone(), preview(call.payload().text())));
            Instant::now()
        })
    }

    pub(super) fn handler_ran(&mut self, time: Duration) {
        self.handler_time = Some(time);
    }

    pub(super) fn finish(mut self, outcome: CallOutcome, output: &ToolOutput) {
        self.publish(outcome, Some(output));
    }

    /// A call that never left the queue has nothing to end.
    pub(super) fn put_aside(mut self) {
        self.finished = true;
        if self.started.is_some() {
            self.publish(CallOutcome::Waiting, None);
        }
    }

    fn publish(&mut self, outcome: CallOutcome, output: Option<&ToolOutput>) {
        self.finished = true;
        let started = self.start();
        let call = &self.call;
        if let Some(span) = &self.span {
            span.end(call, outcome, output, (started - self.submitted, self.handler_time, self.elapsed()));
        }
        let observers = &self.context.router.installed().observers;
        if let Some(output) = output {
            observers.tell(call.turn(), |observer| observer.call_answered(call, output));
        }
        observers.tell(call.turn(), |observer| observer.call_finished(call, outcome));
        call.emit(CallFinished::new(
            call.tool(),
            call.source().clone(),
            outcome,
            millis(started.elapsed()),
            output.map(ToolOutput::log_preview).unwrap_or_default(),
        ));
    }
}

impl Drop for Lifecycle {
    fn drop(&mut self) {
        if !self.finished {
            let outcome = if std::thread::panicking() { CallOutcome::Failed } else { CallOutcome::Aborted };
            self.publish(outcome, None);
        }
        // Whoever keeps the invocation, such as a shell session or a script that has yielded, must not keep the span.
        if let Some(span) = &self.span {
            let past = contain(|| span.as_past_parent()).unwrap_or_default();
            *lock(&self.context.as_parent) = past;
        }
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
