//! Sees a step's calls to their outputs, or to the point where all that is left has to wait.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_core::{Dispatcher, ToolRouter};
use toolyard_extension_api::{Diagnostic, Severity, ToolChoice};
use toolyard_thread::{Call, Next, Record, ThreadState};

use super::run::{Calls, Run};
use crate::error::TurnError;
use crate::lent::WeakThread;
use crate::live::Live;

/// How long a call from before a restart waits for its tool, and how often it looks.
const SOURCE_PATIENCE: Duration = Duration::from_secs(30);
const SOURCE_POLL: Duration = Duration::from_millis(200);

impl Calls {
    /// Gives the dispatcher the calls that have become ready.
    pub(super) fn start_ready(&mut self, thread: &Live) {
        let ready = thread.read(|state| state.ready_calls(&mut self.cursor));
        ready.into_iter().for_each(|call| self.dispatcher.start(call));
    }
}

impl Run<'_> {
    pub(super) fn open_calls(&mut self, router: ToolRouter, choice: ToolChoice) {
        let (halt, log) = (self.cancel.child_token(), Arc::new(WeakThread(Arc::downgrade(self.thread))));
        self.calls =
            Some(Calls { dispatcher: Dispatcher::new(router, choice, halt.clone(), log), halt, cursor: 0 });
    }

    /// For calls whose response is no longer at hand. They meet the tools as they are now.
    pub(super) async fn run_recorded_calls(&mut self, calls: &[Call]) -> Result<(), TurnError> {
        let deadline = Instant::now() + SOURCE_PATIENCE;
        let router = loop {
            let router = self.thread.plan(&self.thread.step(self.turn).0, self.cancel).await?;
            // A server that is still starting must not use up an approval.
            match calls.iter().find(|call| call.refusal.is_none() && router.plan().awaits(&call.tool)) {
                None => break router,
                Some(call) if Instant::now() >= deadline => {
                    let message = format!(
                        "`{}` cannot run, since its source has listed no tools; go on once it has, or give new input",
                        call.tool
                    );
                    return Err(TurnError::Plan(Diagnostic::new(Severity::Error, message)));
                }
                Some(_) => _ = self.cancel.run_until_cancelled(tokio::time::sleep(SOURCE_POLL)).await,
            }
        };
        self.open_calls(router, ToolChoice::Auto);
        self.finish_calls().await
    }

    pub(super) async fn finish_calls(&mut self) -> Result<(), TurnError> {
        let (thread, Some(calls)) = (self.thread, &mut self.calls) else { return Ok(()) };
        calls.start_ready(thread);
        let mut overrun = None;
        loop {
            let at_rest = calls.dispatcher.at_rest();
            let must_wait = async {
                thread.ledger.until(|| can_only_wait(thread).then_some(())).await;
                at_rest.await;
            };
            tokio::select! {
                biased;
                () = calls.dispatcher.finished() => break,
                () = must_wait => {}
            }
            if can_only_wait(thread) && calls.dispatcher.put_aside() {
                overrun = thread.childs_overrun().filter(|_| !thread.read(ThreadState::has_questions));
                calls.dispatcher.finished().await;
                break;
            }
        }
        // Nothing runs now, so what has no output was put aside, is past the budget, or was lost with its task.
        if thread.read(ThreadState::has_open_calls) {
            thread.commit(Record::Halted);
        }
        let fatal = calls.dispatcher.take_fatal();
        self.calls = None;
        fatal.map(TurnError::from).or(overrun.map(TurnError::Budget)).map_or(Ok(()), Err)
    }

    /// Stops the turn once nothing but an answer could move it. Returns if something else does first.
    pub(super) async fn wait(&mut self) -> Result<(), TurnError> {
        let thread = self.thread;
        let orphans = || {
            let session = lock(&thread.session);
            let is_orphan = |id: &str| session.children.get(id).is_none_or(|child| child.holds == 0);
            thread.read(|state| {
                let answered = state
                    .waiting_children()
                    .filter(|(_, asked)| asked.iter().any(|asked| asked.resolution.is_some()));
                answered.map(|(id, _)| id.to_owned()).filter(|id| is_orphan(id)).collect::<Vec<_>>()
            })
        };
        // A plan gives extensions their chance to take up the children that have answers. The others are given up.
        if !orphans().is_empty() {
            thread.plan(&thread.step(self.turn).0, self.cancel).await?;
            orphans().iter().for_each(|id| thread.release_child(id));
        }
        let settled = thread.ledger.until(|| match thread.read(ThreadState::next) {
            Next::Wait(_) if thread.is_pausing() || !orphans().is_empty() => Some(Ok(())),
            Next::Wait(none) if none.is_empty() => {
                thread.childs_overrun().map(|overrun| Err(TurnError::Budget(overrun)))
            }
            Next::Wait(questions) => can_only_wait(thread).then_some(Err(TurnError::Waiting(questions))),
            _ => Some(Ok(())),
        });
        self.cancel.run_until_cancelled(settled).await.unwrap_or(Err(TurnError::Cancelled))
    }
}

/// Whether a question is open, a child is out of budget or the thread is pausing, and no child works.
fn can_only_wait(thread: &Live) -> bool {
    if thread.is_pausing() {
        return !thread.has_calls_running_below();
    }
    (thread.read(ThreadState::has_questions) || thread.childs_overrun().is_some())
        && thread.are_children_at_rest()
}
