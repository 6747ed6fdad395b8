//! One run of one hook, and its event.

use std::time::Instant;

use toolyard_extension_api::{HookOutcome, HookRan, Json, ToolError, ToolInvocation, preview};

use crate::answer::{self, Answer, Verdict};
use crate::config::Handler;
use crate::extension::Settings;
use crate::process;
use crate::view::View;

/// Emits the event when dropped, so that a cancelled run has one too.
struct Report<'a> {
    call: &'a ToolInvocation,
    handler: &'a Handler,
    started: Instant,
    outcome: HookOutcome,
    message: Option<String>,
}

impl Drop for Report<'_> {
    fn drop(&mut self) {
        let ms = self.started.elapsed().as_secs_f64() * 1000.0;
        let mut event = HookRan::new(self.handler.label.clone(), self.handler.point.name(), self.outcome, ms);
        event.message = self.message.as_deref().map(preview);
        self.call.emit(event);
    }
}

/// `result` is the call's output or error, if it has run. The error says how the hook broke.
pub(crate) async fn run(
    handler: &Handler,
    settings: &Settings,
    view: &View<'_>,
    result: &Json,
) -> Result<Answer, ToolError> {
    let (call, message) = (view.call().invocation(), Some("it was cancelled".to_owned()));
    let mut report = Report { call, handler, started: Instant::now(), outcome: HookOutcome::Failed, message };
    let cwd = view.cwd();
    let stdin = view.stdin(handler.point, &cwd, settings.approval, result);
    let running = process::run(&handler.command, &cwd, stdin.as_bytes(), settings);
    let output = match tokio::time::timeout(handler.timeout, running).await {
        Ok(output) => output.map_err(|error| error.to_string()),
        Err(_) => Err(format!("it timed out after {}s", handler.timeout.as_secs_f64())),
    };
    let answer =
        output.as_ref().map_err(String::clone).and_then(|output| answer::read(handler.point, output));
    // It is for the hook's owner, not for the model.
    let stderr = output.as_ref().map(|output| String::from_utf8_lossy(&output.stderr)).unwrap_or_default();
    let with_stderr = |message: Option<String>| match (message, stderr.trim()) {
        (message, "") => message,
        (None, stderr) => Some(stderr.to_owned()),
        (Some(message), stderr) => Some(format!("{message}: {stderr}")),
    };
    let mut answer = answer.map_err(|fault| {
        report.message = with_stderr(Some(fault.clone()));
        ToolError::respond(preview(&fault))
    })?;
    if matches!(&answer.verdict, Verdict::Rewrite(input) if view.is_unchanged_by(input)) {
        answer.verdict = Verdict::Pass;
    }
    (report.outcome, report.message) = match &answer.verdict {
        Verdict::Pass => (HookOutcome::Passed, with_stderr(answer.message.take())),
        Verdict::Rewrite(_) => (HookOutcome::Rewrote, with_stderr(answer.message.take())),
        Verdict::Block(reason) | Verdict::Stop(reason) => (HookOutcome::Blocked, Some(reason.clone())),
    };
    Ok(answer)
}
