//! The state that a cell's thread shares with its owner and the watchdog.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::{End, Host, Limits};

/// What wakes a waiting script.
pub(super) enum Event {
    /// A call's result as JSON text, or its failure.
    Settled(Task, Result<String, String>),
    /// A timer may be due, or the cell has ended.
    Wake,
}

/// Work that a cell has on the async runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Task {
    Call(usize),
    Alarm,
}

struct Ending {
    at: Instant,
    terminated: bool,
}

#[derive(Default)]
struct Meter {
    used: Duration,
    running_since: Option<Instant>,
}

pub(super) struct Control {
    pub(super) limits: Limits,
    pub(super) host: Arc<dyn Host>,
    pub(super) runtime: Handle,
    ending: OnceLock<Ending>,
    meter: Mutex<Meter>,
    tasks: Mutex<HashMap<Task, AbortHandle>>,
    events: Sender<Event>,
}

impl Control {
    pub(super) fn new(limits: Limits, host: Arc<dyn Host>, runtime: Handle) -> (Arc<Self>, Receiver<Event>) {
        let (events, receiver) = channel();
        let (ending, meter, tasks) = Default::default();
        (Arc::new(Self { limits, host, runtime, ending, meter, tasks, events }), receiver)
    }

    /// Ends the cell at once, whatever its thread is doing. The first ending wins, which is why a
    /// script gains nothing by catching the error that follows.
    pub(super) fn finish(&self, end: End) {
        if self.close(false) {
            self.host.finished(end);
        }
    }

    pub(super) fn fail(&self, message: String) {
        self.finish(End::Failed(message));
    }

    /// Leaves the report to the cell's thread, so that the owner may hold its own locks.
    pub(super) fn terminate(&self) {
        self.close(true);
    }

    fn close(&self, terminated: bool) -> bool {
        let first = self.ending.set(Ending { at: Instant::now(), terminated }).is_ok();
        if first {
            let tasks = std::mem::take(&mut *lock(&self.tasks));
            tasks.values().for_each(AbortHandle::abort);
            let _ = self.events.send(Event::Wake);
        }
        first
    }

    pub(super) fn ended_at(&self) -> Option<Instant> {
        self.ending.get().map(|ending| ending.at)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    pub(super) fn is_terminated(&self) -> bool {
        self.ending.get().is_some_and(|ending| ending.terminated)
    }

    /// Runs `work` until it gives its event, the cell ends or `task` is spawned again.
    pub(super) fn spawn(&self, task: Task, work: impl Future<Output = Event> + Send + 'static) {
        let events = self.events.clone();
        let handle = self.runtime.spawn(async move {
            let _ = events.send(work.await);
        });
        let replaced = {
            let mut tasks = lock(&self.tasks);
            let handle = handle.abort_handle();
            if self.has_ended() { Some(handle) } else { tasks.insert(task, handle) }
        };
        if let Some(replaced) = replaced {
            replaced.abort();
        }
    }

    pub(super) fn forget(&self, task: Task) {
        lock(&self.tasks).remove(&task);
    }

    pub(super) fn start_meter(&self) {
        lock(&self.meter).running_since = Some(Instant::now());
    }

    pub(super) fn stop_meter(&self) {
        let mut meter = lock(&self.meter);
        if let Some(since) = meter.running_since.take() {
            meter.used += since.elapsed();
        }
    }

    pub(super) fn charge(&self, time: Duration) {
        lock(&self.meter).used += time;
    }

    pub(super) fn enforce_cpu_limit(&self) {
        let used = {
            let meter = lock(&self.meter);
            meter.used + meter.running_since.map_or(Duration::ZERO, |since| since.elapsed())
        };
        if used > self.limits.cpu_time && !self.has_ended() {
            self.fail(format!(
                "the script exceeded its CPU time limit of {} ms. Look for a loop, or a chain of promises \
                 or timers, that never ends, or split the work between scripts.",
                self.limits.cpu_time.as_millis()
            ));
        }
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
