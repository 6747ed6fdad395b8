use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, mem};

use tokio::task::JoinHandle;
use toolyard_base::lock;
use toolyard_extension_api::{
    ArgumentDelta, CancellationToken, HistoryEntry, ResponseItem, StopReason, ToolChoice, ToolError,
    ToolInvocation,
};
use toolyard_thread::{CUT_OFF, Call};

use super::ending::Ending;
use super::launch::{Origin, launch};
use super::proposals::Proposals;
use super::turn_calls::{FatalError, TurnCalls};
use crate::contain::supervise;
use crate::router::ToolRouter;

/// Runs the calls of one response, and gives exactly one output for each.
///
/// A call waits only for earlier ones whose claims conflict with its own: parallel calls overlap, and a serial call
/// runs alone. Dropping the
/// runtime cancels the calls that have not finished: [`pair_calls`](crate::pair_calls) then closes them in the history.
///
/// Calls are spawned, so use it inside a Tokio runtime that has timers.
pub struct ToolCallRuntime {
    proposals: Proposals,
    cancel: CancellationToken,
    turn: Arc<TurnCalls>,
    /// A call whose input may have been cut off. It waits to learn whether the response went on.
    held: Option<Call>,
    /// A call that waits for the host to record it, and whether it will then be held.
    prepared: Option<(Call, bool)>,
    pending: VecDeque<Pending>,
    outputs: Vec<HistoryEntry>,
    on_output: Option<OnOutput>,
}

type OnOutput = Arc<dyn Fn(&HistoryEntry) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

const NOT_RECORDED: &str = "Tool call not run: it could not be put on record first.";

struct Pending {
    call: ToolInvocation,
    task: JoinHandle<HistoryEntry>,
}

/// What the calls of a response came to.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Drained {
    /// For the history: one output for each call, in call order, and then any messages that hooks added.
    pub entries: Vec<HistoryEntry>,
    /// The first broken contract. Record the entries, and then end the turn.
    pub fatal: Option<FatalError>,
}

impl ToolCallRuntime {
    /// A runtime for the step that `router` planned. `cancel` is the turn's token.
    pub fn new(router: ToolRouter, cancel: CancellationToken) -> Self {
        Self {
            turn: TurnCalls::of(router.step().turn()),
            proposals: Proposals::new(router, ToolChoice::Auto),
            cancel,
            held: None,
            pending: VecDeque::new(),
            prepared: None,
            outputs: Vec::new(),
            on_output: None,
        }
    }

    /// Refuses the model's calls that the request's `choice` rules out. Calls from scripts and tools are not its subject.
    #[must_use]
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.proposals.choice = choice;
        self
    }

    /// Shows each output to `listener` as soon as its call ends, on that call's task. [`Self::drain`] waits for the
    /// future that it returns, and still gives every output.
    #[must_use]
    pub fn on_output<Done>(mut self, listener: impl Fn(&HistoryEntry) -> Done + Send + Sync + 'static) -> Self
    where
        Done: Future<Output = ()> + Send + 'static,
    {
        self.on_output = Some(Arc::new(move |output| Box::pin(listener(output))));
        self
    }

    /// Takes a finished item of the response, starts it now if it is a call, and gives back the entry to record.
    ///
    /// A call comes back with an id that is unique in the thread, and with `{}` for arguments that are no JSON object.
    #[must_use = "a call must be in the history, before its output"]
    pub fn submit(&mut self, item: ResponseItem) -> HistoryEntry {
        let entry = self.prepare(item);
        self.commit();
        entry
    }

    /// The first half of [`Self::submit`], for a host that stores a call before it starts: store the entry, and then
    /// [`Self::commit`]. A call that is not committed before the next item or the response's end never runs, and its
    /// output says so.
    #[must_use = "a call must be in the history, before its output"]
    pub fn prepare(&mut self, item: ResponseItem) -> HistoryEntry {
        self.stopped(StopReason::Finished);
        let proposal = self.proposals.propose(item);
        self.prepared = Call::of(&proposal.entry, proposal.refusal).map(|call| (call, proposal.doubtful));
        proposal.entry
    }

    /// Lets the call that was last prepared start. After an item that is no call, it does nothing.
    pub fn commit(&mut self) {
        match self.prepared.take() {
            Some((call, true)) => self.held = Some(call),
            Some((call, false)) => self.start(call),
            None => {}
        }
    }

    /// Shows a piece of a call's input to its tool, which may emit a preview. Nothing runs.
    pub fn argument_delta(&mut self, delta: &ArgumentDelta) {
        self.proposals.argument_delta(delta);
    }

    /// Says why the response ended. Unless the model had finished, a last call with empty or incomplete input is not run.
    pub fn stopped(&mut self, reason: StopReason) {
        if let Some((mut call, _)) = self.prepared.take() {
            if !self.cancel.is_cancelled() {
                call.refusal = Some(NOT_RECORDED.into());
            }
            self.start(call);
        }
        if let Some(mut call) = self.held.take() {
            if reason != StopReason::Finished {
                call.refusal = Some(CUT_OFF.into());
            }
            self.start(call);
        }
    }

    /// Waits for every call. If this future is dropped, nothing is lost and it can be called again.
    pub async fn drain(&mut self) -> Drained {
        self.stopped(StopReason::Finished);
        while let Some(Pending { call, task }) = self.pending.front_mut() {
            let ended = task.await;
            let is_lost = ended.is_err();
            let output = ended.unwrap_or_else(|_| {
                Ending::lost().output.into_entry(
                    call.payload().kind(),
                    call.call_id(),
                    call.output_limit(),
                    None,
                )
            });
            self.outputs.push(output);
            self.pending.pop_front();
            if let Some(output) = self.outputs.last().filter(|_| is_lost) {
                show(self.on_output.as_ref(), output).await;
            }
        }
        let mut entries = mem::take(&mut self.outputs);
        entries.extend(self.turn.take_context().into_iter().map(|text| ResponseItem::developer(text).into()));
        Drained { entries, fatal: lock(&self.turn.fatal).take() }
    }

    fn start(&mut self, call: Call) {
        let (router, origin) = (self.proposals.router.clone(), Origin::direct(call.id.as_str().into(), None));
        let (launched, running) =
            launch(&router, &self.cancel, origin, self.proposals.request(call, &self.cancel));
        let (call, invocation, on_output) = (launched.call.clone(), launched.call, self.on_output.clone());
        let task = self.turn.spawn(async move {
            let ending = running.await.map_or_else(Ending::lost, |finished| finished.ending);
            let output = ending.into_entry(&router, &invocation).await;
            show(on_output.as_ref(), &output).await;
            output
        });
        self.pending.push_back(Pending { call, task });
    }
}

async fn show(listener: Option<&OnOutput>, output: &HistoryEntry) {
    if let Some(listener) = listener {
        // A listener that panics must not cost the call its output.
        let shown = async {
            listener(output).await;
            Ok::<_, ToolError>(())
        };
        _ = supervise(None, shown).await;
    }
}

impl Drop for ToolCallRuntime {
    fn drop(&mut self) {
        // Last first, so that no queued call slips in as an earlier one leaves.
        for Pending { call, .. } in self.pending.iter().rev().filter(|pending| !pending.task.is_finished()) {
            call.cancellation().cancel();
        }
    }
}

impl fmt::Debug for ToolCallRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCallRuntime").field("pending", &self.pending.len()).finish_non_exhaustive()
    }
}
