//! One run of one hook, and its event.

use std::time::Instant;

use toolyard_extension_api::{HookOutcome, HookRan, StepContext, ToolError, preview};

use crate::answer::{self, Answer, Verdict};
use crate::config::Handler;
use crate::input::{self, Fields};
use crate::process;
use crate::settings::Settings;
use crate::view::View;

/// What a hook runs for.
#[derive(Clone, Copy)]
pub(crate) enum Occasion<'a> {
    Call(&'a View<'a>),
    Moment(&'a StepContext),
}

/// Emits the event when dropped, so that a cancelled run has one too.
struct Report<'a> {
    occasion: Occasion<'a>,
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
        match self.occasion {
            Occasion::Call(view) => view.call().invocation().emit(event),
            Occasion::Moment(step) => step.turn().emit(event),
        }
    }
}

/// The error says how the hook broke.
pub(crate) async fn run(
    handler: &Handler,
    settings: &Settings,
    occasion: Occasion<'_>,
    fields: Fields,
) -> Result<Answer, ToolError> {
    let message = Some("it was stopped before its end".to_owned());
    let mut report =
        Report { occasion, handler, started: Instant::now(), outcome: HookOutcome::Failed, message };
    let step = match occasion {
        Occasion::Call(view) => view.call().invocation().step(),
        Occasion::Moment(step) => step,
    };
    let cwd = input::cwd(step);
    let stdin = input::stdin(handler.point, step, &cwd, settings.approval, fields);
    let running = process::run(&handler.command, &cwd, stdin.as_bytes(), settings);
    let output = match tokio::time::timeout(handler.timeout, running).await {
        Ok(output) => output.map_err(|error| error.to_string()),
        Err(_) => Err(format!("it timed out after {}s", handler.timeout.as_secs_f64())),
    };
    let answer =
        output.as_ref().map_err(String::clone).and_then(|output| answer::read(handler.point, output));
    let answer = answer.and_then(|answer| settled(answer, occasion));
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
    let message = answer.message.take();
    (report.outcome, report.message) = match &answer.verdict {
        Verdict::Pass => (HookOutcome::Passed, with_stderr(message)),
        Verdict::Allow(_) => {
            (HookOutcome::Passed, with_stderr(message.or(Some("it approved the call".into()))))
        }
        Verdict::Rewrite(_) => (HookOutcome::Rewrote, with_stderr(message)),
        Verdict::Stop(reason) if handler.point.is_stop() => (HookOutcome::Passed, Some(reason.clone())),
        Verdict::Block(reason) | Verdict::Stop(reason) => (HookOutcome::Blocked, Some(reason.clone())),
    };
    Ok(answer)
}

/// Compares an `updatedInput` with the call.
fn settled(mut answer: Answer, occasion: Occasion<'_>) -> Result<Answer, String> {
    match (&answer.verdict, occasion) {
        (Verdict::Rewrite(input), Occasion::Call(view)) if view.is_unchanged_by(input) => {
            answer.verdict = Verdict::Pass;
        }
        // Its consent is to another call than the one that would run.
        (Verdict::Allow(Some(input)), Occasion::Call(view)) if !view.is_respelt_by(input) => {
            return Err("an approval cannot change the input; rewrite it in a PreToolUse hook".into());
        }
        _ => {}
    }
    Ok(answer)
}
