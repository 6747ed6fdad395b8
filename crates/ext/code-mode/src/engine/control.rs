//! The engine's side of its talk with the host, and the clock of its CPU time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::limits::Tally;
use crate::message::{Answer, End, Limits, Order, Question, Report, Settled, UNREPORTED_BYTES};

/// A quick host answers sooner than a sleeping thread wakes.
const POLLING: Duration = Duration::from_micros(100);
/// A poll that takes this long has lost its core to other work, where a thread that sleeps is served sooner.
const CROWDED: Duration = Duration::from_millis(1);
const POLLING_BREAK: Duration = Duration::from_millis(100);
/// The wait for an answer is charged, so that a loop of questions ends. Past this, the host is busy with other work.
const MAX_QUESTION_COST: Duration = Duration::from_millis(1);
/// How much waiting the host may take for running, before it is told the true time left.
const UNREPORTED_WAIT: Duration = Duration::from_millis(10);

/// An engine's way to its host.
pub(crate) trait Port {
    /// Blocks while the host is behind.
    fn send(&self, report: Report);
    /// `None` if nothing came in time, or the host has let go. With no `patience` it waits for ever.
    fn receive(&self, patience: Option<Duration>) -> Option<Order>;
    /// Whether the host has let go.
    fn is_cut(&self) -> bool;
}

pub(super) struct Control {
    pub(super) limits: Limits,
    port: Rc<dyn Port>,
    has_finished: Cell<bool>,
    tally: RefCell<Tally>,
    /// Results that came while the script waited for an answer.
    early: RefCell<VecDeque<Settled>>,
    polls_from: Cell<Instant>,
    started: Instant,
    /// The time since then that does not count.
    waited: Cell<Duration>,
    /// Time charged besides.
    charged: Cell<Duration>,
    unreported_wait: Cell<Duration>,
    unreported_bytes: Cell<usize>,
}

impl Control {
    pub(super) fn new(limits: Limits, port: Rc<dyn Port>) -> Self {
        port.send(Report::Running { left: limits.cpu_time });
        Self {
            limits,
            port,
            has_finished: Cell::new(false),
            tally: RefCell::default(),
            early: RefCell::default(),
            polls_from: Cell::new(Instant::now()),
            started: Instant::now(),
            waited: Cell::default(),
            charged: Cell::default(),
            unreported_wait: Cell::default(),
            unreported_bytes: Cell::default(),
        }
    }

    /// The first ending wins, which is why a script gains nothing by catching the error that follows.
    pub(super) fn finish(&self, end: End) {
        if !self.has_finished.replace(true) {
            self.port.send(Report::Ended(end));
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_finished.get() || self.port.is_cut()
    }

    /// A report that is past a limit ends the cell instead.
    pub(super) fn send(&self, report: Report) {
        let counted = self.tally.borrow_mut().count(&report, &self.limits);
        match counted {
            Ok(()) if self.has_ended() => {}
            Ok(()) => self.port.send(report),
            Err(end) => self.finish(end),
        }
    }

    /// `None` if the cell has ended.
    pub(super) fn ask(&self, question: Question) -> Option<Answer> {
        let start = Instant::now();
        self.send(Report::Ask(question));
        while !self.has_ended() {
            match self.poll().or_else(|| self.port.receive(None)) {
                Some(Order::Answer(answer)) => {
                    self.waited.set(self.waited.get() + start.elapsed().saturating_sub(MAX_QUESTION_COST));
                    self.send(Report::Running { left: self.time_left() });
                    return Some(answer);
                }
                Some(Order::Settled(settled)) => self.early.borrow_mut().push_back(settled),
                Some(Order::Start { .. }) | None => {}
            }
        }
        None
    }

    /// A result that is there already.
    pub(super) fn take(&self) -> Option<Settled> {
        let early = self.early.borrow_mut().pop_front();
        self.taken(early.map(Order::Settled).or_else(|| self.port.receive(Some(Duration::ZERO))))
    }

    /// Waits for a result, at most until `deadline`, with the clock stopped.
    pub(super) fn wait(&self, deadline: Option<Instant>) -> Option<Settled> {
        let start = Instant::now();
        let mut order = self.poll();
        let sleeps = order.is_none();
        if sleeps {
            self.send(Report::Waiting);
            order = self.port.receive(deadline.map(|at| at.saturating_duration_since(Instant::now())));
        }
        let waited = start.elapsed();
        self.waited.set(self.waited.get() + waited);
        let unreported = self.unreported_wait.take() + waited;
        if sleeps || unreported > UNREPORTED_WAIT {
            self.send(Report::Running { left: self.time_left() });
        } else {
            self.unreported_wait.set(unreported);
        }
        self.taken(order)
    }

    fn poll(&self) -> Option<Order> {
        let start = Instant::now();
        if start < self.polls_from.get() {
            return None;
        }
        let mut order = None;
        while order.is_none() && start.elapsed() < POLLING {
            std::thread::yield_now();
            order = self.port.receive(Some(Duration::ZERO));
        }
        if start.elapsed() > CROWDED {
            self.polls_from.set(Instant::now() + POLLING_BREAK);
        }
        order
    }

    fn taken(&self, order: Option<Order>) -> Option<Settled> {
        let Order::Settled(settled) = order? else { return None };
        match self.unreported_bytes.take() + settled.bytes() {
            bytes @ UNREPORTED_BYTES.. => self.send(Report::Took { bytes }),
            bytes => self.unreported_bytes.set(bytes),
        }
        Some(settled)
    }

    pub(super) fn charge(&self, time: Duration) {
        self.charged.set(self.charged.get() + time);
    }

    fn time_left(&self) -> Duration {
        let used = (self.started.elapsed() + self.charged.get()).saturating_sub(self.waited.get());
        self.limits.cpu_time.saturating_sub(used)
    }

    pub(super) fn enforce_cpu_limit(&self) {
        if self.time_left().is_zero() {
            self.finish(self.limits.out_of_time());
        }
    }
}
