//! A thread's one claim table, for tasks to wait at.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, oneshot};
use toolyard_base::lock;
use toolyard_extension_api::{Claims, ThreadContext};
use toolyard_thread::{Admission, ClaimTable, Place};

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    table: ClaimTable,
    /// Each learns whether it may run.
    waiters: HashMap<Place, oneshot::Sender<bool>>,
}

impl Queue {
    pub(super) fn of(thread: &ThreadContext, cap: u32) -> Arc<Self> {
        thread.data().get_or_init(|| {
            let state = State { table: ClaimTable::new(cap as usize), waiters: HashMap::new() };
            Self { state: Mutex::new(state), changed: Notify::new() }
        })
    }

    /// Takes a place before it returns. Tasks start in any order, so joining from one would reorder calls.
    pub(super) fn join(self: &Arc<Self>, caller: Option<&Place>, claims: Option<Claims>) -> Ticket {
        let (sender, admission) = oneshot::channel();
        let is_settled = claims.is_some();
        let place = self.change(|state| {
            let place = state.table.join(caller, claims);
            state.waiters.insert(place.clone(), sender);
            place
        });
        Ticket { queue: Arc::clone(self), place, admission, is_settled }
    }

    /// Lets a call rest until the guard is dropped.
    pub(super) fn rest(self: &Arc<Self>, place: &Place) -> Resting {
        self.change(|state| state.table.set_resting(place, true));
        Resting { queue: Arc::clone(self), place: place.clone() }
    }

    pub(super) fn stand_back(&self, place: &Place) {
        self.change(|state| state.table.stand_back(place));
    }

    /// Waits until a call that stood back holds its claims again.
    pub(super) async fn step_up(&self, place: &Place) {
        let (sender, admission) = oneshot::channel();
        self.change(|state| {
            state.waiters.insert(place.clone(), sender);
            state.table.step_up(place);
        });
        // Only a nested call can be refused, and those do not stand back.
        _ = admission.await;
    }

    /// Runs `look` while no call can start, end or wake.
    pub(super) fn look<T>(&self, look: impl FnOnce(&ClaimTable) -> T) -> T {
        look(&lock(&self.state).table)
    }

    /// Resolves at the first change after this call.
    pub(super) fn changed(&self) -> impl Future<Output = ()> + Send + '_ {
        self.changed.notified()
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        while let Some(admission) = state.table.poll() {
            let (Admission::Go(place) | Admission::Fail(place)) = &admission;
            if let Some(waiter) = state.waiters.remove(place) {
                _ = waiter.send(matches!(admission, Admission::Go(_)));
            }
        }
        drop(state);
        self.changed.notify_waiters();
        result
    }
}

/// A call's place, which it holds until this is dropped.
pub(super) struct Ticket {
    queue: Arc<Queue>,
    pub(super) place: Place,
    admission: oneshot::Receiver<bool>,
    /// Whether it has its claims. Until then, it is admitted only to run its pre hooks.
    pub(super) is_settled: bool,
}

impl Ticket {
    /// Waits, once after joining and once after settling. False if the call could only wait for ever.
    pub(super) async fn admitted(&mut self) -> bool {
        (&mut self.admission).await.unwrap_or(false)
    }

    pub(super) fn settle(&mut self, claims: Claims) {
        let (sender, admission) = oneshot::channel();
        (self.admission, self.is_settled) = (admission, true);
        self.queue.change(|state| {
            state.waiters.insert(self.place.clone(), sender);
            state.table.settle(&self.place, claims);
        });
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.change(|state| {
            state.waiters.remove(&self.place);
            state.table.leave(&self.place);
        });
    }
}

pub(super) struct Resting {
    queue: Arc<Queue>,
    place: Place,
}

impl Drop for Resting {
    fn drop(&mut self) {
        self.queue.change(|state| state.table.set_resting(&self.place, false));
    }
}
