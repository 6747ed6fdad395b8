use std::sync::Arc;

use futures::FutureExt;
use futures::future::{self, BoxFuture};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolyard_extension_api::Concurrency;

/// Resolves when the call may run. The call holds the gate for as long as it holds the permit.
pub(super) type Ticket = BoxFuture<'static, Option<OwnedSemaphorePermit>>;

/// First come, first served: a parallel call takes one place, and a serial call takes them all.
#[derive(Clone)]
pub(super) struct Gate {
    semaphore: Arc<Semaphore>,
    places: u32,
}

impl Gate {
    pub(super) fn new(places: u32) -> Self {
        let places = places.clamp(1, 1 << 24);
        Self { semaphore: Arc::new(Semaphore::new(places as usize)), places }
    }

    /// Joins the queue before it returns. Tasks start in any order, so joining from one would reorder calls.
    pub(super) fn enqueue(&self, concurrency: Concurrency) -> Ticket {
        let places = if concurrency == Concurrency::Parallel { 1 } else { self.places };
        let acquire = Arc::clone(&self.semaphore).acquire_many_owned(places).map(Result::ok);
        // Unconstrained, or a caller that has spent its scheduling budget would be turned away without a place.
        let mut ticket = tokio::task::unconstrained(acquire).boxed();
        match ticket.as_mut().now_or_never() {
            Some(permit) => future::ready(permit).boxed(),
            None => ticket,
        }
    }
}
