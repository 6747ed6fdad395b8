//! A session is a thread with one turn and no history: grants, processes, cells and kept outputs last as long as it.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use rmcp::ErrorData;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolyard_base::lock;
use toolyard_core::{Planner, ToolRouter};
use toolyard_extension_api::{
    Approver, CancellationToken, Diagnostic, Event, History, Observer, StepContext, StepSettings,
    TurnContext, TurnOutcome, UserInput,
};

use crate::Limits;
use crate::asking::Client;
use crate::lines::Lines;
use crate::listing::Listing;

/// A source tells nobody when its tools change, so a client that wants to know costs a plan this often.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// A plan that cannot be reused may be slow, and is then made less often.
const WATCH_SHARE: u32 = 50;
const MAX_REPORTED: usize = 10_000;

/// What the host has chosen.
pub(crate) struct Setup {
    pub(crate) planner: Planner,
    pub(crate) settings: Arc<StepSettings>,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) instructions: Option<String>,
    pub(crate) limits: Limits,
    pub(crate) ready: Shared<BoxFuture<'static, ()>>,
    pub(crate) listener: Arc<dyn Fn(&Event) + Send + Sync>,
    pub(crate) stop: CancellationToken,
}

/// What the sessions of one server share.
pub(crate) struct Service {
    pub(crate) setup: Setup,
    pub(crate) tasks: TaskTracker,
    seats: Arc<Semaphore>,
    listing: Mutex<Option<Arc<Listing>>>,
    reported: Mutex<HashSet<Diagnostic>>,
}

impl Service {
    pub(crate) fn new(setup: Setup) -> Arc<Self> {
        let seats = Arc::new(Semaphore::new(setup.limits.max_sessions.clamp(1, Semaphore::MAX_PERMITS)));
        let (tasks, listing, reported) = Default::default();
        Arc::new(Self { setup, tasks, seats, listing, reported })
    }

    /// The listing that any session last made.
    pub(crate) fn last_listing(&self) -> Option<Arc<Listing>> {
        lock(&self.listing).clone()
    }

    /// Ends every session, and waits until their calls have cleaned up.
    pub(crate) async fn end(&self) {
        self.setup.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// `lasts` says whether a later request can belong to it.
    pub(crate) fn open(self: &Arc<Self>, lasts: bool) -> Result<Arc<Session>, ErrorData> {
        let Setup { planner, limits, listener, stop, .. } = &self.setup;
        let seat = Arc::clone(&self.seats).try_acquire_owned().map_err(|_| {
            let limit = limits.max_sessions;
            ErrorData::internal_error(
                format!("the server is at its limit of {limit} sessions; try again later"),
                None,
            )
        })?;
        let lines = Arc::<Lines>::default();
        let client = Arc::new(Client::new(Arc::clone(&lines), limits.question_timeout, lasts));
        let (listener, routes) = (Arc::clone(listener), Arc::clone(&lines));
        let thread = planner
            .thread()
            .capability::<dyn Approver>(client.clone())
            .capability::<dyn UserInput>(client.clone())
            .capability::<Client>(client)
            .capability::<dyn Observer>(lines.clone())
            .on_event(move |event| listener(event))
            .build();
        Ok(Arc::new(Session {
            service: Arc::clone(self),
            planner: planner.clone(),
            turn: thread.turn_with(None, move |event| routes.pass_on(event)),
            lines,
            closed: stop.child_token(),
            lasts,
            is_initialized: AtomicBool::new(false),
            is_watched: AtomicBool::new(false),
            wants_logs: AtomicBool::new(true),
            listing: Mutex::new(None),
            runtime: Handle::current(),
            held: Some((seat, self.tasks.token())),
        }))
    }
}

/// Dropping it cancels all that it has started.
pub(crate) struct Session {
    pub(crate) service: Arc<Service>,
    planner: Planner,
    turn: TurnContext,
    pub(crate) lines: Arc<Lines>,
    /// Whatever holds the session lets go when this fires.
    pub(crate) closed: CancellationToken,
    pub(crate) lasts: bool,
    pub(crate) is_initialized: AtomicBool,
    pub(crate) is_watched: AtomicBool,
    pub(crate) wants_logs: AtomicBool,
    listing: Mutex<Option<Arc<Listing>>>,
    runtime: Handle,
    held: Option<(OwnedSemaphorePermit, TaskTrackerToken)>,
}

impl Session {
    /// The plan for a call.
    pub(crate) async fn plan(&self) -> Result<(ToolRouter, Arc<Listing>), ErrorData> {
        let router = self.planner.plan(&self.step().await).await;
        self.listing_of(&router).map(|listing| (router, listing))
    }

    /// The tools as they are now. Observers hear of no turn.
    pub(crate) async fn listing(&self) -> Result<Arc<Listing>, ErrorData> {
        self.listing_of(&self.planner.inspect(&self.step().await).await)
    }

    /// Waits until the client would be given another list than `known`.
    pub(crate) async fn changed(&self, known: &Listing) -> Arc<Listing> {
        let mut pause = WATCH_INTERVAL;
        loop {
            tokio::time::sleep(pause).await;
            let began = Instant::now();
            match self.listing().await {
                Ok(listing) if !listing.reads_as(known) => return listing,
                _ => {
                    pause =
                        (began.elapsed() * WATCH_SHARE).clamp(WATCH_INTERVAL, WATCH_INTERVAL * WATCH_SHARE)
                }
            }
        }
    }

    async fn step(&self) -> StepContext {
        let setup = &self.service.setup;
        setup.ready.clone().await;
        self.turn.step(Arc::clone(&setup.settings), History::new())
    }

    fn listing_of(&self, router: &ToolRouter) -> Result<Arc<Listing>, ErrorData> {
        let fits = |listing: &Arc<Listing>| listing.is_of(router);
        let own = lock(&self.listing).clone();
        let known = own.filter(fits).or_else(|| self.service.last_listing().filter(fits));
        let error = router.error();
        if known.is_none() || error.is_some() {
            router.diagnostics().for_each(|diagnostic| self.report(diagnostic));
        }
        if let Some(error) = error {
            let message = self.turn.thread().secrets().mask(&error.message).into_owned();
            return Err(ErrorData::internal_error(message, None));
        }
        let listing = known.unwrap_or_else(|| Arc::new(Listing::new(router)));
        *lock(&self.listing) = Some(Arc::clone(&listing));
        *lock(&self.service.listing) = Some(Arc::clone(&listing));
        Ok(listing)
    }

    fn report(&self, diagnostic: &Diagnostic) {
        let mut reported = lock(&self.service.reported);
        if reported.len() < MAX_REPORTED && reported.insert(diagnostic.clone()) {
            drop(reported);
            self.turn.emit(diagnostic.clone());
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closed.cancel();
        let (planner, turn, held) = (self.planner.clone(), self.turn.clone(), self.held.take());
        self.runtime.spawn(async move {
            planner.finish_turn(&turn, TurnOutcome::Completed).await;
            // The thread's data owns its processes, which must be gone before the server says that it has ended.
            drop(turn);
            drop(held);
        });
    }
}
