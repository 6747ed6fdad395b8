use std::fmt;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::task::JoinHandle;
use toolyard_base::lock;
use toolyard_extension_api::{ArgumentDelta, CancellationToken, ResponseItem, ToolChoice};
use toolyard_thread::{Call, Proposal, Record};

use super::ending::Ending;
use super::launch::{Launched, Origin, launch};
use super::log::CallLog;
use super::pipeline::Finished;
use super::proposals::Proposals;
use super::queue::Queue;
use super::turn_calls::{FatalError, TurnCalls};
use crate::contain::contain_async;
use crate::router::ToolRouter;

/// Runs the calls of one response for a driver of a [`ThreadState`](toolyard_thread::ThreadState), which says when.
///
/// All that happens to a call goes to the log. Dropping the dispatcher cancels the calls that have not finished.
pub struct Dispatcher {
    proposals: Proposals,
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
            proposals: Proposals::new(router, choice),
            cancel,
            log,
            queue,
            launched: Vec::new(),
            tasks: FuturesUnordered::new(),
        }
    }

    /// Shows a piece of a call's input to its tool, which may emit a preview. Nothing runs.
    pub fn argument_delta(&mut self, delta: &ArgumentDelta) {
        self.proposals.argument_delta(delta);
    }

    /// What to record of a finished item. A call gets an id that is unique in the thread. Nothing runs.
    pub async fn propose(&mut self, item: ResponseItem) -> Proposal {
        self.proposals.propose_aside(item).await
    }

    /// Queues a call, whether it was proposed here or before a restart.
    pub fn start(&mut self, mut call: Call) {
        let (router, log) = (self.proposals.router.clone(), Arc::clone(&self.log));
        let mut origin = Origin::direct(call.id.as_str().into(), Some(Arc::clone(&log)));
        (origin.is_hooked, origin.asked) = (call.is_hooked, std::mem::take(&mut call.asked));
        let (launched, running) =
            launch(&router, &self.cancel, origin, self.proposals.request(call, &self.cancel));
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
        let turn = TurnCalls::of(self.proposals.router.step().turn());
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
        lock(&TurnCalls::of(self.proposals.router.step().turn()).fatal).take()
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
