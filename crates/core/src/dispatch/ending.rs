//! How a call ended, and what the model gets of that.

use toolyard_extension_api::{
    CallOutcome, CancellationToken, Diagnostic, HistoryEntry, OutputStore, ToolInvocation, ToolOutput,
};
use toolyard_thread::digest;

use crate::contain::supervise;
use crate::images::fit_output;
use crate::router::ToolRouter;

pub(super) struct Ending {
    pub(super) outcome: CallOutcome,
    pub(super) output: Box<ToolOutput>,
    /// Whether the output is the tool's own, so that a script gets its value and not an error.
    pub(super) has_value: bool,
}

impl Ending {
    pub(super) fn error(outcome: CallOutcome, text: impl Into<String>) -> Self {
        Self { outcome, output: ToolOutput::text(text).unsuccessful().into(), has_value: false }
    }

    /// Stands in for the ending of a task that panicked outside the handler, or whose runtime shut down.
    pub(super) fn lost() -> Self {
        Self::error(
            CallOutcome::Failed,
            "Tool call failed: it stopped without a result, and may have taken effect.",
        )
    }

    /// The same for calls that had the same input and failed alike.
    pub(super) fn failure(&self, call: &ToolInvocation) -> Option<String> {
        matches!(self.outcome, CallOutcome::Failed | CallOutcome::Blocked).then(|| {
            let (tool, text) = (call.tool().to_string(), self.output.body_text());
            digest([tool.as_bytes(), call.payload().text().as_bytes(), text.as_bytes()])
        })
    }

    /// What enters the history, cut to the call's limit and with its images fitted.
    pub(super) async fn into_entry(mut self, router: &ToolRouter, call: &ToolInvocation) -> HistoryEntry {
        let mut hint = None;
        if let Some(store) = call.capability::<dyn OutputStore>()
            && let Some(whole) = self.output.take_whole(call.output_limit())
        {
            let kept = async { store.keep(call, whole).await };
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

/// Ends the clean-up time after `cancel` has fired.
pub(super) async fn grace(router: &ToolRouter, cancel: &CancellationToken) {
    cancel.cancelled().await;
    tokio::time::sleep(router.installed().limits.cleanup_timeout).await;
}
