use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::OnceCell;
use toolyard_extension_api::{Diagnostic, Observer, StepContext, ToolError, TurnContext, TurnOutcome};

use crate::contain::{contain, supervise};

/// Tells every observer, and turns their faults into warnings.
pub(crate) struct Observers {
    named: Vec<(String, Arc<dyn Observer>)>,
    timeout: Duration,
}

#[derive(Default)]
struct Announced(OnceCell<()>);

impl Observers {
    pub(crate) fn new(observers: Vec<Arc<dyn Observer>>, timeout: Duration) -> Self {
        let name = |observer: &dyn Observer| contain(|| observer.name().to_owned()).unwrap_or_default();
        Self { named: observers.into_iter().map(|observer| (name(&*observer), observer)).collect(), timeout }
    }

    /// Announces the turn's thread, the first time that it is seen.
    pub(crate) async fn announce_thread(&self, turn: &TurnContext) {
        let thread = turn.thread();
        let announced = thread.data().get_or_default::<Announced>();
        announced.0.get_or_init(|| self.tell_async(turn, |observer| observer.thread_started(thread))).await;
    }

    /// Announces the step's turn, the first time that it is seen.
    pub(crate) async fn announce_turn(&self, step: &StepContext) {
        let turn = step.turn();
        let announced = turn.data().get_or_default::<Announced>();
        announced.0.get_or_init(|| self.tell_async(turn, |observer| observer.turn_started(step))).await;
    }

    /// Tells of a turn's end only if its start was told.
    pub(crate) async fn finish_turn(&self, turn: &TurnContext, outcome: TurnOutcome) {
        if turn.data().remove::<Announced>().is_some() {
            self.tell_async(turn, |observer| observer.turn_finished(turn, outcome)).await;
        }
    }

    pub(crate) fn tell(&self, turn: &TurnContext, tell: impl Fn(&dyn Observer)) {
        for (name, observer) in &self.named {
            if let Err(fault) = contain(|| tell(&**observer)) {
                turn.emit(warning(name, &fault));
            }
        }
    }

    pub(crate) async fn tell_async<'a>(
        &'a self,
        turn: &TurnContext,
        tell: impl Fn(&'a dyn Observer) -> BoxFuture<'a, Result<(), ToolError>>,
    ) {
        for (name, observer) in &self.named {
            if let Err(fault) = supervise(Some(self.timeout), async { tell(&**observer).await }).await {
                turn.emit(warning(name, &fault));
            }
        }
    }
}

fn warning(name: &str, fault: &str) -> Diagnostic {
    Diagnostic::warning(format!("the observer `{name}` {fault}"))
}
