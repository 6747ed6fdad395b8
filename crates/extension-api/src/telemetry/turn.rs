//! `invoke_agent`: a turn, from its start or from going on until it stops.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use toolyard_protocol::{StepSettings, TurnOutcome};
use toolyard_tools::TurnContext;
use tracing::Span;
use tracing::field::Empty;

use super::metrics::measure;
use super::names::*;
use super::operation::Operation;
use super::parent::TraceParent;

/// In a turn's data, if it is measured.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) requests: AtomicU64,
    pub(super) calls: AtomicU64,
}

/// The span and the measurements of a turn.
pub struct TurnSpan(Option<Box<Running>>);

struct Running {
    operation: Operation,
    turn: TurnContext,
    settings: Arc<StepSettings>,
}

impl TurnSpan {
    /// Starts it under the thread's [`TraceParent`], or else under the current span.
    pub fn begin(turn: &TurnContext, settings: Arc<StepSettings>) -> Self {
        let (thread, agent) = (turn.thread(), settings.role.name());
        let make = || {
            tracing::info_span!(
                target: "toolyard_agent",
                INVOKE_AGENT,
                { NAME } = format_args!("{INVOKE_AGENT} {agent}"),
                { OPERATION } = INVOKE_AGENT,
                { AGENT } = agent,
                { PROVIDER } = &*settings.provider.id,
                { MODEL } = &*settings.model.name,
                { CONVERSATION } = thread.id(),
                { TURN_ID } = turn.id(),
                { OUTCOME } = Empty,
                { ERROR_TYPE } = Empty,
                { STATUS } = Empty,
                { STATUS_TEXT } = Empty,
            )
        };
        let span = thread.data().get::<TraceParent>().map_or_else(make, |parent| parent.start(make));
        Self(
            Operation::begin(span)
                .map(|operation| Box::new(Running { operation, turn: turn.clone(), settings })),
        )
    }

    /// The span in which to run the turn.
    pub fn span(&self) -> Span {
        self.0.as_ref().map_or_else(Span::none, |running| running.operation.span.clone())
    }

    /// `error` is the kind and the text of a failure.
    pub fn end(self, outcome: TurnOutcome, error: Option<(&'static str, &dyn Display)>) {
        let Some(running) = self.0 else { return };
        let Running { operation, turn, settings } = &*running;
        let outcome = match outcome {
            TurnOutcome::Completed => "completed",
            TurnOutcome::Cancelled => "cancelled",
            TurnOutcome::Waiting => "waiting",
            _ => "failed",
        };
        operation.span.record(OUTCOME, outcome);
        if let Some((kind, text)) = error {
            operation.fail(kind, Some((text, turn.thread())));
        }
        let tally = turn.data().get_or_default::<Tally>();
        measure!(
            { TURN_DURATION } = operation.seconds(),
            { TURN_REQUESTS } = tally.requests.load(Relaxed),
            { TURN_CALLS } = tally.calls.load(Relaxed),
            { AGENT } = settings.role.name(),
            { MODEL } = &*settings.model.name,
            { ERROR_TYPE } = error.map(|(kind, _)| kind),
        );
    }
}
