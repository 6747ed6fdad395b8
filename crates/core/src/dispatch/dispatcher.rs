use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::task::JoinHandle;
use toolyard_extension_api::{ArgumentDelta, CancellationToken, HistoryEntry, ResponseItem, ToolChoice};
use toolyard_thread::{CUT_OFF, Call, Proposal, Record};

use super::ending::Ending;
use super::ids::UsedIds;
use super::intake::Request;
use super::launch::{Launched, Origin, launch};
use super::log::CallLog;
use super::pipeline::Finished;
use super::previews::Previews;
use super::queue::Queue;
use super::turn_calls::{FatalError, TurnCalls};
use crate::contain::{contain_async, lock};
use crate::router::ToolRouter;

/// Runs the calls of one response for a driver of a [`ThreadState`](toolyard_thread::ThreadState), which says when.
///
/// All that happens to a call goes to the log. Dropping the dispatcher cancels the calls that have not finished.
pub struct Dispatcher {
    intake: Intake,
    cancel: CancellationToken,
    log: Arc<dyn CallLog>,
    queue: Arc<Queue>,
    launched: Vec<Launched>,
    tasks: FuturesUnordered<JoinHandle<()>>,
}

impl Dispatcher {
    /// A dispatcher for the step that `router` planned. It refuses the calls that `choice` rules out.
    pub fn new(
        router: ToolRouter,
        choice: ToolChoice,
        cancel: CancellationToken,
        log: Arc<dyn CallLog>,
    ) -> Self {
        let queue = Queue::of(router.step().thread(), router.installed().limits.max_calls_in_flight);
        Self {
            intake: Intake::new(router, choice),
            cancel,
            log,
            queue,
            launched: Vec::new(),
            tasks: FuturesUnordered::new(),
        }
    }

    /// Shows a piece of a call's input to its tool, which may emit a preview. Nothing runs.
    pub fn argument_delta(&mut self, delta: &ArgumentDelta) {
        self.intake.argument_delta(delta);
    }

    /// What to record of a finished item. A call gets an id that is unique in the thread. Nothing runs.
    pub fn propose(&mut self, item: ResponseItem) -> Proposal {
        self.intake.propose(item)
    }

    /// Queues a call, whether it was proposed here or before a restart.
    pub fn start(&mut self, mut call: Call) {
        let (router, log) = (self.intake.router.clone(), Arc::clone(&self.log));
        let mut origin = Origin::direct(call.id.as_str().into(), Some(Arc::clone(&log)));
        (origin.is_hooked, origin.asked) = (call.is_hooked, std::mem::take(&mut call.asked));
        let (launched, running) =
            launch(&router, &self.cancel, origin, self.intake.request(call, &self.cancel));
        let (call, turn) = (launched.call.clone(), TurnCalls::of(router.step().turn()));
        self.launched.push(launched);
        let calls = Arc::clone(&turn);
        self.tasks.push(turn.spawn(async move {
            // Without an output, the driver would start it again.
            let lost = |_| Some(Finished { ending: Ending::lost(), ticket: None });
            let Some(finished) = contain_async(running).await.unwrap_or_else(lost) else { return };
            let failure = finished.ending.failure(&call);
            let entry = finished.ending.into_entry(&router, &call).await;
            calls.take_context().into_iter().for_each(|text| log.record(Record::Context { text }));
            // Before the claims go, so that no later call is on record as started while this one seems to run.
            log.record(Record::Output { entry, failure });
            drop(finished.ticket);
            log.flush().await;
        }));
    }

    /// Waits until every call has ended or been put aside. If this future is dropped, nothing is lost.
    pub async fn finished(&mut self) {
        while self.tasks.next().await.is_some() {}
        let turn = TurnCalls::of(self.intake.router.step().turn());
        turn.take_context().into_iter().for_each(|text| self.log.record(Record::Context { text }));
    }

    /// Resolves once no call of the thread can move without an answer, as is so when there is none.
    pub fn at_rest(&self) -> impl Future<Output = ()> + Send + use<> {
        let queue = Arc::clone(&self.queue);
        async move {
            loop {
                let changed = queue.changed();
                if queue.look(|table| table.is_at_rest()) {
                    return;
                }
                changed.await;
            }
        }
    }

    /// If they are still at rest, stops the calls without giving them outputs, and says so. Each can be started again.
    ///
    /// One whose handler waits for calls of its own cannot, and is cancelled.
    pub fn put_aside(&self) -> bool {
        self.queue.look(|table| {
            let is_at_rest = table.is_at_rest();
            for Launched { call, context } in self.launched.iter().rev().filter(|_| is_at_rest) {
                match context.place.get() {
                    Some(place) if table.is_working(place) => call.cancellation().cancel(),
                    _ => context.aside.cancel(),
                }
            }
            is_at_rest
        })
    }

    /// The first broken contract since this was last asked, which should end the turn.
    pub fn take_fatal(&self) -> Option<FatalError> {
        lock(&TurnCalls::of(self.intake.router.step().turn()).fatal).take()
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        if !self.tasks.is_empty() {
            self.cancel.cancel();
        }
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dispatcher").field("running", &self.tasks.len()).finish_non_exhaustive()
    }
}

/// Reads the items of one response.
pub(super) struct Intake {
    pub(super) router: ToolRouter,
    pub(super) choice: ToolChoice,
    ids: OnceLock<UsedIds>,
    /// Locked only so that a driver can share a reference across an `await`.
    previews: Mutex<Previews>,
    /// What was read of each call, so that its start need not read it again.
    read: HashMap<String, Request>,
}

impl Intake {
    pub(super) fn new(router: ToolRouter, choice: ToolChoice) -> Self {
        Self { router, choice, ids: OnceLock::new(), previews: Mutex::default(), read: HashMap::new() }
    }

    pub(super) fn argument_delta(&mut self, delta: &ArgumentDelta) {
        lock(&self.previews).push(
            &self.router,
            self.ids.get_or_init(|| UsedIds::of(self.router.step())),
            delta,
        );
    }

    pub(super) fn propose(&mut self, mut item: ResponseItem) -> Proposal {
        let (step, mut verdict) = (self.router.step(), (None, false));
        if let Some(mut request) = Request::of_item(&self.router, &mut item) {
            request.hold_to(&self.router, &self.choice);
            let given = item.call_id().unwrap_or_default();
            let previewed = lock(&self.previews).finish(step.turn(), given);
            let call_id =
                previewed.unwrap_or_else(|| self.ids.get_or_init(|| UsedIds::of(step)).claim(given));
            item.set_call_id(&*call_id);
            verdict = (request.refusal.clone(), request.doubtful);
            self.read.insert(call_id.to_string(), request);
        }
        let mut proposal = Proposal::of(HistoryEntry::new(item));
        proposal.entry.provider = Some(step.settings().provider.id.clone());
        (proposal.refusal, proposal.doubtful) = verdict;
        proposal
    }

    pub(super) fn request(&mut self, call: Call, cancel: &CancellationToken) -> Request {
        let read = self.read.remove(&call.id);
        let mut request =
            read.unwrap_or_else(|| Request::of_kind(&self.router, call.tool, call.kind, call.input));
        // After a cancel, a call that it cut off reads as aborted, like its siblings.
        let refusal = call.refusal.filter(|refusal| !(refusal == CUT_OFF && cancel.is_cancelled()));
        request.refusal = refusal.or(request.refusal);
        request
    }
}
