//! A turn's events, as a person reads them.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use toolyard::events::{CallSource, HookOutcome, PlanStepStatus, PlanUpdate};
use toolyard::{CallFinished, CallOutcome, Event, EventKind, HookRan, Progress, StopReason};

use super::output::{Colour, PROGRESS_GAP, note, print, status, warning};
use super::work;

/// How much of a call's input or output its line shows, in characters.
const EXCERPT: usize = 160;
/// The bytes after which a line of reasoning ends at the next space.
const THOUGHT_LINE: usize = 100;

/// Streams the model's messages to standard output, and tells the rest on standard error.
#[derive(Default)]
pub(crate) struct Transcript {
    /// The part of the current message that has been printed.
    streamed: String,
    /// The reasoning that does not yet make a line.
    thought: String,
    /// The commands and patches that are running, by call id. Parallel ones end in any order.
    labels: HashMap<Option<Arc<str>>, String>,
    /// When each call last showed its progress.
    progressed: HashMap<Option<Arc<str>>, Instant>,
    diff: String,
    /// The number of each child agent, by its thread's id.
    children: HashMap<Arc<str>, usize>,
}

impl Transcript {
    pub(crate) fn show(&mut self, event: &Event) -> io::Result<()> {
        if !matches!(event.kind, EventKind::ReasoningDelta(_) | EventKind::Progress(_)) {
            thought_line(&std::mem::take(&mut self.thought));
        }
        match &event.kind {
            EventKind::ReasoningDelta(delta) => self.think(&delta.text),
            EventKind::TextDelta(delta) => {
                self.streamed.push_str(&delta.text);
                print(&delta.text)?;
            }
            EventKind::Message(message) => {
                // A server may send no deltas, or not all of them.
                let rest = message.text.strip_prefix(&self.streamed).unwrap_or_default();
                self.streamed.push_str(rest);
                print(rest)?;
                self.end_message()?;
            }
            EventKind::CallStarted(call) if work::is_script(&call.tool) => {
                status(Colour::Cyan, &format!("> {}", call.tool), "");
                call.input.trim_end().lines().for_each(|line| status(Colour::Dim, "  | ", &excerpt(line)));
            }
            EventKind::Notification(notice) => Self::notification(&notice.text),
            EventKind::CallStarted(call) => {
                let head = format!("{}> {} ", indent(&call.source), call.tool);
                let label = work::label(call);
                status(Colour::Cyan, &head, &excerpt(label.as_ref().unwrap_or(&call.input)));
                self.labels.extend(label.map(|label| (event.call_id.clone(), label)));
            }
            EventKind::Progress(progress) => self.progress(event, progress),
            EventKind::CallFinished(call) => {
                self.progressed.remove(&event.call_id);
                finished(call, self.labels.remove(&event.call_id));
            }
            EventKind::TurnDiff(turn) => self.diff.clone_from(&turn.diff),
            EventKind::HookRan(ran) => Self::hook(ran),
            EventKind::CommandEnded(ended) => {
                let head = format!("< session {} exited with code {}: ", ended.session_id, ended.exit_code);
                status(Colour::Dim, &head, &excerpt(&ended.command));
            }
            EventKind::PlanUpdated(update) => plan(update),
            EventKind::Retrying(retry) => {
                self.end_message()?;
                let wait = duration(retry.delay_ms as f64);
                warning(&format!("{} (retry {} in {wait})", retry.reason, retry.attempt));
            }
            EventKind::ContextReset(_) => note("A new context window has started."),
            EventKind::Compacted(compacted) => {
                self.end_message()?;
                let (before, after) = (compacted.tokens_before, compacted.tokens_after);
                note(&format!("The conversation was compacted from about {before} tokens to {after}."));
            }
            EventKind::Diagnostic(diagnostic) => warning(&diagnostic.message),
            EventKind::TurnFinished(turn) => {
                self.end_message()?;
                if !self.diff.is_empty() {
                    work::show_diff(&self.diff);
                }
                match turn.stop {
                    None | Some(StopReason::Finished) => {}
                    Some(StopReason::TokenLimit) => {
                        warning("the answer was cut off at the token limit; raise `max_output_tokens`");
                    }
                    Some(StopReason::ContentFilter) => {
                        warning("the provider's content filter cut the answer off")
                    }
                    Some(_) => warning("the provider ended the answer early"),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// One labelled line for a call or hook of a child agent.
    pub(crate) fn show_child(&mut self, event: &Event) {
        let next = self.children.len() + 1;
        let number = *self.children.entry(event.thread_id.clone()).or_insert_with(|| {
            note(&format!("[agent {next}] thread: {}", event.thread_id));
            next
        });
        let label = format!("[agent {number}] ");
        match &event.kind {
            EventKind::CallStarted(call) => {
                let input = excerpt(work::label(call).as_ref().unwrap_or(&call.input));
                status(Colour::Dim, &format!("{label}> {} ", call.tool), &input);
            }
            EventKind::CallFinished(call) => {
                let head = format!("{label}< {} {}: ", call.tool, call.outcome);
                status(Colour::Dim, &head, &excerpt(&call.output));
            }
            EventKind::HookRan(ran) => Self::hook_after(&label, ran),
            _ => {}
        }
    }

    pub(crate) fn notification(text: &str) {
        status(Colour::Yellow, "  ! ", &excerpt(text));
    }

    pub(crate) fn hook(ran: &HookRan) {
        Self::hook_after("  ", ran);
    }

    fn hook_after(start: &str, ran: &HookRan) {
        let (colour, outcome) = match ran.outcome {
            HookOutcome::Passed => (Colour::Dim, "passed"),
            HookOutcome::Rewrote => (Colour::Yellow, "rewrote the input"),
            HookOutcome::Blocked => (Colour::Yellow, "blocked"),
            _ => (Colour::Red, "failed"),
        };
        let (name, time) = (excerpt(&ran.hook), duration(ran.duration_ms));
        let message = ran.message.as_ref().map(|text| format!(": {}", excerpt(text))).unwrap_or_default();
        status(colour, &format!("{start}{} hook {name} {outcome} in {time}", ran.point), &message);
    }

    /// A server may report thousands of times a second.
    pub(crate) fn progress(&mut self, event: &Event, progress: &Progress) {
        if self.progressed.get(&event.call_id).is_some_and(|last| last.elapsed() < PROGRESS_GAP) {
            return;
        }
        self.progressed.insert(event.call_id.clone(), Instant::now());
        let total = progress.total.map(|total| format!(" of {total}")).unwrap_or_default();
        let message =
            progress.message.as_ref().map(|text| format!(": {}", excerpt(text))).unwrap_or_default();
        status(Colour::Dim, &format!("  … {}{total}", progress.progress), &message);
    }

    /// Shows reasoning line by line, and breaks a long line so that a long thought is not silent.
    fn think(&mut self, more: &str) {
        for c in more.chars() {
            if c == '\n' || self.thought.len() >= if c == ' ' { THOUGHT_LINE } else { 3 * THOUGHT_LINE } {
                thought_line(&std::mem::take(&mut self.thought));
            }
            self.thought.push(c);
        }
    }

    fn end_message(&mut self) -> io::Result<()> {
        let text = std::mem::take(&mut self.streamed);
        if text.is_empty() || text.ends_with('\n') { Ok(()) } else { print("\n") }
    }
}

fn thought_line(text: &str) {
    if !text.trim().is_empty() {
        status(Colour::Dim, &format!("~ {}", text.trim()), "");
    }
}

fn finished(call: &CallFinished, label: Option<String>) {
    let colour = match call.outcome {
        CallOutcome::Completed => Colour::Green,
        CallOutcome::Failed => Colour::Red,
        _ => Colour::Yellow,
    };
    let (indent, time) = (indent(&call.source), duration(call.duration_ms));
    let head = format!("{indent}< {} {} in {time}", call.tool, call.outcome);
    let label = match label {
        Some(label) => format!(": {}", excerpt(&label)),
        None if work::reports_on_cell(&call.tool) => String::new(),
        None => return status(colour, &format!("{head}: "), &excerpt(&call.output)),
    };
    let (state, body) = work::split_result(&call.output);
    match state {
        Some(state) => status(Colour::Yellow, &format!("{head}, {state}"), &label),
        None => status(colour, &head, &label),
    }
    work::show_output(body, indent, excerpt);
}

fn plan(update: &PlanUpdate) {
    for step in &update.plan {
        let mark = match step.status {
            PlanStepStatus::Completed => "  [x] ",
            PlanStepStatus::InProgress => "  [>] ",
            _ => "  [ ] ",
        };
        status(Colour::Dim, mark, &excerpt(&step.step));
    }
}

fn indent(source: &CallSource) -> &'static str {
    if *source == CallSource::Direct { "" } else { "  " }
}

fn duration(ms: f64) -> String {
    if ms < 1000.0 { format!("{ms:.1} ms") } else { format!("{:.1} s", ms / 1000.0) }
}

fn excerpt(text: &str) -> String {
    let text = text.trim_end();
    match text.char_indices().nth(EXCERPT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
