//! A turn's events, as a person reads them.

use std::io;

use toolyard::{
    CallFinished, CallOutcome, CallSource, Event, EventKind, PlanStepStatus, PlanUpdate, StopReason,
};

use super::{Colour, note, print, status, warning};

/// How much of a call's input or output its line shows, in characters.
const EXCERPT: usize = 160;

/// Streams the model's messages to standard output, and tells the rest on standard error.
#[derive(Default)]
pub(crate) struct Transcript {
    /// The part of the current message that has been printed.
    streamed: String,
}

impl Transcript {
    pub(crate) fn show(&mut self, event: &Event) -> io::Result<()> {
        match &event.kind {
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
            EventKind::CallStarted(call) => {
                let head = format!("{}> {} ", indent(&call.source), call.tool);
                status(Colour::Cyan, &head, &excerpt(&call.input));
            }
            EventKind::CallFinished(call) => finished(call),
            EventKind::PlanUpdated(update) => plan(update),
            EventKind::Retrying(retry) => {
                self.end_message()?;
                let wait = duration(retry.delay_ms as f64);
                warning(&format!("{} (retry {} in {wait})", retry.reason, retry.attempt));
            }
            EventKind::ContextReset => note("A new context window has started."),
            EventKind::Diagnostic(diagnostic) => warning(&diagnostic.message),
            EventKind::TurnFinished(turn) => {
                self.end_message()?;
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

    fn end_message(&mut self) -> io::Result<()> {
        let text = std::mem::take(&mut self.streamed);
        if text.is_empty() || text.ends_with('\n') { Ok(()) } else { print("\n") }
    }
}

fn finished(call: &CallFinished) {
    let colour = match call.outcome {
        CallOutcome::Completed => Colour::Green,
        CallOutcome::Failed => Colour::Red,
        _ => Colour::Yellow,
    };
    let (indent, time) = (indent(&call.source), duration(call.duration_ms));
    status(colour, &format!("{indent}< {} {} in {time}: ", call.tool, call.outcome), &excerpt(&call.output));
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
