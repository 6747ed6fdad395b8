//! What a script waits for: calls and timers.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use rquickjs::{Exception, Function, Value};

#[derive(Default)]
pub(super) struct Calls<'js> {
    pub(super) pending: HashMap<usize, Pending<'js>>,
    pub(super) made: usize,
    /// Held by the arguments of pending calls, outside the script's heap.
    pub(super) bytes: usize,
}

pub(super) struct Pending<'js> {
    pub(super) resolve: Function<'js>,
    pub(super) reject: Function<'js>,
    /// Made with the call, so that its stack names the calling line.
    pub(super) error: Exception<'js>,
    pub(super) bytes: usize,
}

impl Calls<'_> {
    pub(super) fn unsettled(&self) -> usize {
        self.pending.len()
    }
}

#[derive(Default)]
pub(super) struct Timers<'js> {
    pub(super) queue: BTreeMap<(Instant, u64), Timer<'js>>,
    pub(super) deadlines: HashMap<u64, Instant>,
    pub(super) last_id: u64,
    /// The deadline that the script last slept for.
    pub(super) alarm: Option<Instant>,
}

#[derive(Clone)]
pub(super) struct Timer<'js> {
    pub(super) callback: Function<'js>,
    pub(super) arguments: Vec<Value<'js>>,
    pub(super) period: Option<Duration>,
}

impl<'js> Timers<'js> {
    pub(super) fn insert(&mut self, id: u64, delay: Duration, timer: Timer<'js>) {
        let deadline = Instant::now() + delay;
        self.deadlines.insert(id, deadline);
        self.queue.insert((deadline, id), timer);
    }
}
