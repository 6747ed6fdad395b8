//! An engine on a thread of this process. Nothing can end that while it is inside a builtin, so it is kept from harming
//! other conversations instead.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use toolyard_base::lock;
use toolyard_extension_api::{CancellationToken, ThreadContext};

use crate::clock;
use crate::engine::{self, Port};
use crate::message::{End, Order, Report};

/// A thread that outlives its cell by this long is stuck.
const GRACE: Duration = Duration::from_millis(500);
const MAX_STUCK: usize = 8;
/// How many reports an engine may be ahead of its host.
const BACKLOG: usize = 256;

/// A conversation's engines.
#[derive(Default)]
struct Engines(Mutex<Vec<Weak<Life>>>);

#[derive(Default)]
struct Life {
    cut_at: OnceLock<Instant>,
    exited: CancellationToken,
    /// Taken before the thread exits, after which the id may be another's.
    #[cfg(target_os = "linux")]
    id: Mutex<Option<rustix::process::Pid>>,
}

impl Life {
    fn is_stuck(&self) -> bool {
        !self.exited.is_cancelled() && self.cut_at.get().is_some_and(|at| at.elapsed() > GRACE)
    }

    fn run(&self, port: ThreadPort) {
        #[cfg(target_os = "linux")]
        lock(&self.id).replace(rustix::thread::gettid());
        if let Some(Order::Start { source, limits }) = port.receive(None) {
            engine::run(&source, limits, Rc::new(port));
        }
        #[cfg(target_os = "linux")]
        lock(&self.id).take();
        self.exited.cancel();
    }

    /// Leaves the thread little but the time that no other wants. Only Linux gives each thread a priority of its own.
    fn demote(&self) {
        #[cfg(target_os = "linux")]
        if let Some(id) = *lock(&self.id) {
            let _ = rustix::process::setpriority_process(Some(id), 19);
        }
    }
}

pub(crate) struct Link {
    orders: Sender<Order>,
    reports: mpsc::Receiver<Report>,
    life: Arc<Life>,
}

impl Link {
    pub(super) fn open(thread: &ThreadContext) -> Result<Self, String> {
        let life = Arc::<Life>::default();
        {
            let engines = thread.data().get_or_default::<Engines>();
            let mut engines = lock(&engines.0);
            engines.retain(|life| life.strong_count() > 0);
            if engines.iter().filter_map(Weak::upgrade).filter(|life| life.is_stuck()).count() >= MAX_STUCK {
                return Err(format!(
                    "this thread's limit of {MAX_STUCK} stopped scripts that are still inside a long built-in \
                     operation has been reached. Try again later, or call tools directly."
                ));
            }
            engines.push(Arc::downgrade(&life));
        }
        let ((orders, inbox), (outbox, reports)) = (channel(), mpsc::channel(BACKLOG));
        let (port, own) = (ThreadPort { inbox, outbox, is_deserted: Cell::new(false) }, Arc::clone(&life));
        std::thread::Builder::new()
            .name("toolyard-cell".to_owned())
            .stack_size(engine::STACK_BYTES)
            .spawn(move || own.run(port))
            .map_err(|error| format!("could not start a thread for the script: {error}"))?;
        Ok(Self { orders, reports, life })
    }

    pub(super) fn send(&self, order: Order) {
        // If the engine has gone, `next` says so.
        let _ = self.orders.send(order);
    }

    pub(super) async fn next(&mut self) -> Report {
        let lost = || Report::Ended(End::Failed("the script engine failed unexpectedly".to_owned()));
        self.reports.recv().await.unwrap_or_else(lost)
    }

    pub(super) async fn close(self) {
        let life = Arc::clone(&self.life);
        drop(self);
        tokio::select! {
            () = life.exited.cancelled() => {}
            () = clock::until(Instant::now() + GRACE) => life.demote(),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.life.cut_at.get_or_init(Instant::now);
    }
}

struct ThreadPort {
    inbox: Receiver<Order>,
    outbox: mpsc::Sender<Report>,
    is_deserted: Cell<bool>,
}

impl Port for ThreadPort {
    fn send(&self, report: Report) {
        let _ = self.outbox.blocking_send(report);
    }

    fn receive(&self, patience: Option<Duration>) -> Option<Order> {
        let order = self.inbox.recv_timeout(patience.unwrap_or(Duration::MAX));
        self.is_deserted.set(matches!(order, Err(RecvTimeoutError::Disconnected)));
        order.ok()
    }

    fn is_cut(&self) -> bool {
        self.is_deserted.get() || self.outbox.is_closed()
    }
}
