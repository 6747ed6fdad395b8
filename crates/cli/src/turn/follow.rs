//! Follows a turn to its end, and prints it.

use std::collections::HashSet;

use toolyard::events::Waiting;
use toolyard::schemas::{Json, SchemaCheck};
use toolyard::{
    CancellationToken, Event, EventKind, Schema, Thread, TokenUsage, Turn, TurnError, TurnOutcome,
};

use super::children::ChildWork;
use super::silence::Silence;
use crate::failure::Failure;
use crate::terminal::{self, Format, Printer};

pub(crate) struct Ending {
    pub(crate) result: Result<(), TurnError>,
    pub(crate) usage: TokenUsage,
}

/// Gives how the turn ended. A cancelled one is waited for too, so that its tools can clean up.
///
/// While the output is not read, neither are the turn's events, which pauses it.
pub(crate) async fn follow(
    thread: &Thread,
    start: impl FnOnce() -> Turn,
    format: Format,
    schema: Option<&Schema>,
    children: &ChildWork,
    interrupted: CancellationToken,
) -> Result<Ending, Failure> {
    let mut printer = Printer::open(format, thread.id(), interrupted.clone())?;
    let mut turn = start();
    let (cancel, on_interrupt) = (turn.cancellation(), interrupted.clone());
    let relay = tokio::spawn(async move {
        on_interrupt.cancelled().await;
        cancel.cancel();
    });

    let holds_text = format == Format::Text && schema.is_some();
    let (mut is_open, mut has_spoken, mut announced) = (false, false, HashSet::new());
    let (mut usage, mut silence) = (TokenUsage::default(), Silence::new(format));
    loop {
        // The turn's own events open and close the output.
        let event = tokio::select! {
            biased;
            () = printer.stopped() => {
                turn.cancel();
                break;
            }
            Some(event) = children.next(), if is_open => event,
            event = turn.next_event() => match event {
                Some(event) => event,
                None => break,
            },
            () = silence.has_lasted() => {
                printer.note("Waiting for the model. Ctrl-C interrupts the turn.").await;
                continue;
            }
        };
        silence.hear(&event.kind);
        is_open = !matches!(event.kind, EventKind::TurnFinished(_));
        match &event.kind {
            EventKind::TextDelta(_) | EventKind::Message(_) if holds_text => continue,
            EventKind::Message(_) => has_spoken = true,
            EventKind::Waiting(waiting) => _ = announced.insert(waiting.question.call_id.clone()),
            EventKind::TurnFinished(finished) => {
                usage = finished.usage;
                if finished.outcome == TurnOutcome::Waiting {
                    for event in unannounced(thread, &event, &announced) {
                        printer.event(event).await;
                    }
                }
            }
            _ => {}
        }
        printer.event(event).await;
    }
    let result = turn.finish().await;
    relay.abort();

    let mut fits = Ok(());
    if let Ok(answer) = &result {
        fits = schema.map_or(Ok(()), |schema| check(schema, &answer.text));
        // A turn that goes on may have had its answer before.
        if format == Format::Text && fits.is_ok() && !has_spoken && !answer.text.trim().is_empty() {
            let text =
                if holds_text { terminal::exact_json(answer.text.trim()) } else { answer.text.clone() };
            printer.line(text).await;
        }
    }
    let printed = printer.close().await;
    if interrupted.is_cancelled() {
        return Err(Failure::Interrupted);
    }
    let is_unread = printed.is_err();
    terminal::delivered(printed)?;
    match result {
        Err(TurnError::Cancelled) if is_unread => {
            Err(Failure::Failed("standard output was closed, so the turn was cancelled".into()))
        }
        result => fits.map(|()| Ending { result: result.map(drop), usage }),
    }
}

/// A `waiting` event for each open question that has had none under the name that answers it: a child's, or one
/// from an earlier run.
fn unannounced(thread: &Thread, finished: &Event, announced: &HashSet<String>) -> Vec<Event> {
    let open = thread.questions().into_iter().filter(|question| !announced.contains(&question.call_id));
    let events = open.map(|question| {
        let mut event = finished.clone();
        event.call_id = Some(question.call_id.as_str().into());
        event.kind = EventKind::Waiting(Waiting::new(question));
        event
    });
    events.collect()
}

/// A turn also completes when a content filter cuts its answer off.
fn check(schema: &Schema, answer: &str) -> Result<(), Failure> {
    let value = Json::parse(answer).map_err(|error| format!("it is not JSON ({error})"));
    value
        .and_then(|value| {
            SchemaCheck::new(schema.clone()).validate(&value).map_err(|fault| fault.to_string())
        })
        .map_err(|fault| Failure::Failed(format!("the answer misses the output schema: {fault}; ask again")))
}
