use std::sync::{Arc, Mutex, OnceLock};

use toolyard_extension_api::CancellationToken;
use toolyard_extension_api::telemetry::TraceParent;
use toolyard_thread::Place;

use super::log::CallLog;
use super::queue::{Queue, Resting};
use super::timer::Timer;
use crate::router::ToolRouter;

/// Where one call stands: what the stages of its pipeline share with the services that its handler uses.
pub(super) struct CallContext {
    pub(super) router: ToolRouter,
    pub(super) log: Option<Arc<dyn CallLog>>,
    pub(super) queue: Arc<Queue>,
    /// Set once its claims are known, which takes the call itself. A refused call has none.
    pub(super) place: OnceLock<Place>,
    pub(super) timer: Arc<Timer>,
    /// How many running tools stand between it and the model.
    pub(super) depth: usize,
    /// Fires if the call is put aside, to start again when its turn goes on.
    pub(super) aside: CancellationToken,
    /// What the spans of its nested calls start under.
    pub(super) as_parent: Mutex<Option<TraceParent>>,
}

impl CallContext {
    /// The log, if the call has a slot there.
    pub(super) fn slot(&self) -> Option<&dyn CallLog> {
        self.log.as_deref().filter(|_| self.depth == 0)
    }

    /// Awaits the answer to a question. Earlier calls may pass meanwhile, so it then waits for its claims again.
    pub(super) async fn stand_back<T>(&self, answer: impl Future<Output = T>) -> T {
        let Some(place) = self.place.get() else { return answer.await };
        self.queue.stand_back(place);
        let answer = answer.await;
        self.queue.step_up(place).await;
        answer
    }

    pub(super) fn rest(&self) -> Option<Resting> {
        self.place.get().map(|place| self.queue.rest(place))
    }
}
