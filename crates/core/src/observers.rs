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
        announced
            .0
            .get_or_init(|| {
                self.tell_async(turn, |observer| {
                    Box::pin(async move { observer.thread_started(thread).await })
                })
            })
            .await;
    }

    /// Announces the step's turn, the first time that it is seen.
    pub(crate) async fn announce_turn(&self, step: &StepContext) {
        let turn = step.turn();
        let announced = turn.data().get_or_default::<Announced>();
        announced
            .0
            .get_or_init(|| {
                self.tell_async(turn, |observer| Box::pin(async move { observer.turn_started(step).await }))
            })
            .await;
    }

    /// Tells of a turn's end only if its start was told.
    pub(crate) async fn finish_turn(&self, turn: &TurnContext, outcome: TurnOutcome) {
        if turn.data().remove::<Announced>().is_some() {
            self.tell_async(turn, |observer| {
                Box::pin(async move { observer.turn_finished(turn, outcome).await })
            })
            .await;
        }
    }

    pub(crate) fn tell(&self, turn: &TurnContext, tell: impl Fn(&dyn Observer)) {
        let lent = turn.thread().capabilities().get::<dyn Observer>();
        for (name, observer) in self.with(lent.as_ref()) {
            if let Err(fault) = contain(|| tell(&**observer)) {
                turn.emit(warning(name, &fault));
            }
        }
    }

    pub(crate) async fn tell_async<'a>(
        &self,
        turn: &TurnContext,
        tell: impl Fn(Arc<dyn Observer>) -> BoxFuture<'a, Result<(), ToolError>>,
    ) {
        let lent = turn.thread().capabilities().get::<dyn Observer>();
        let all: Vec<_> = self.with(lent.as_ref()).collect();
        for (name, observer) in all {
            if let Err(fault) =
                supervise(Some(self.timeout), async { tell(Arc::clone(observer)).await }).await
            {
                turn.emit(warning(name, &fault));
            }
        }
    }

    fn with<'a>(
        &'a self,
        lent: Option<&'a Arc<dyn Observer>>,
    ) -> impl Iterator<Item = (&'a str, &'a Arc<dyn Observer>)> {
        let installed = self.named.iter().map(|(name, observer)| (name.as_str(), observer));
        installed.chain(lent.map(|observer| ("of this thread", observer)))
    }
}

fn warning(name: &str, fault: &str) -> Diagnostic {
    Diagnostic::warning(format!("the observer `{name}` {fault}"))
}
