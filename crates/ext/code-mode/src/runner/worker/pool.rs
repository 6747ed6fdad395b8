//! Workers that wait for a script, so that a cell need not wait for a process to start.
//!
//! A worker that has run a script serves only that conversation again: if the script had broken out of the engine, it
//! would see the next one's data.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use toolyard_base::lock;

use super::process::Idle;

/// Long enough for scripts that come in a burst, so that an idle conversation holds no process.
const USED_WAIT: Duration = Duration::from_secs(1);
const SPARE_WAIT: Duration = Duration::from_secs(60);
const MAX_USED: usize = 8;

/// A conversation, known by the address of this value in its data.
#[derive(Default)]
pub(super) struct Owner(());

pub(super) struct Pool {
    pub(super) program: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Waiting>,
    last_id: u64,
    is_starting_spare: bool,
}

struct Waiting {
    id: u64,
    /// `None` for the spare, which has run nothing.
    owner: Option<Weak<Owner>>,
    memory_bytes: usize,
    worker: Idle,
    /// Dropping it ends the task that would dismiss the worker.
    _wanted: tokio::sync::oneshot::Sender<()>,
}

impl Pool {
    pub(super) fn new(program: PathBuf) -> Arc<Self> {
        Arc::new(Self { program, state: Mutex::default() })
    }

    /// A worker that `owner` has used, or else the spare. Also says whether it is new.
    pub(super) fn take(&self, owner: &Weak<Owner>, memory_bytes: usize) -> Option<(Idle, bool)> {
        let waiting = &mut lock(&self.state).waiting;
        loop {
            let find = |fits: &dyn Fn(&Waiting) -> bool| {
                waiting.iter().rposition(|it| it.memory_bytes == memory_bytes && fits(it))
            };
            let own = find(&|it| it.owner.as_ref().is_some_and(|its| its.ptr_eq(owner)));
            let place = own.or_else(|| find(&|it| it.owner.is_none()))?;
            let worker = waiting.remove(place).worker;
            if worker.is_alive() {
                return Some((worker, own.is_none()));
            }
        }
    }

    pub(super) async fn start(self: &Arc<Self>, memory_bytes: usize) -> io::Result<Idle> {
        let pool = Arc::clone(self);
        tokio::task::spawn_blocking(move || Idle::start(&pool.program, memory_bytes)).await?
    }

    /// Starts a spare if there is none. A failure is left for the next cell to meet and report.
    pub(super) async fn restock(self: &Arc<Self>, memory_bytes: usize) {
        {
            let mut state = lock(&self.state);
            if state.is_starting_spare || state.waiting.iter().any(|it| it.owner.is_none()) {
                return;
            }
            state.is_starting_spare = true;
        }
        let _starting = OnDrop(|| lock(&self.state).is_starting_spare = false);
        if let Ok(worker) = self.start(memory_bytes).await {
            self.keep(worker, None, memory_bytes);
        }
    }

    /// Keeps a worker for a while, and no longer than the current runtime lasts.
    pub(super) fn keep(self: &Arc<Self>, worker: Idle, owner: Option<Weak<Owner>>, memory_bytes: usize) {
        let wait = if owner.is_some() { USED_WAIT } else { SPARE_WAIT };
        let (_wanted, taken) = tokio::sync::oneshot::channel();
        let id = {
            let mut state = lock(&self.state);
            state.last_id += 1;
            let id = state.last_id;
            state.waiting.push(Waiting { id, owner, memory_bytes, worker, _wanted });
            let mut excess = state.waiting.iter().filter(|it| it.owner.is_some()).count() > MAX_USED;
            state.waiting.retain(|it| it.owner.is_none() || !std::mem::take(&mut excess));
            id
        };
        let pool = Arc::downgrade(self);
        let dismissal = OnDrop(move || {
            if let Some(pool) = pool.upgrade() {
                lock(&pool.state).waiting.retain(|it| it.id != id);
            }
        });
        tokio::spawn(async move {
            let _dismissal = dismissal;
            let _ = tokio::time::timeout(wait, taken).await;
        });
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
