//! The loop.

use toolyard_base::lock;
use toolyard_thread::{FinalAnswer, Next, ThreadState};

use super::run::Run;
use crate::error::TurnError;

impl Run<'_> {
    /// Takes steps until the turn has its answer, or has to stop.
    pub(super) async fn steps(&mut self) -> Result<FinalAnswer, TurnError> {
        loop {
            let Some(next) = self.next() else {
                let session = &self.thread.session;
                let vetted =
                    self.thread.ledger.until(|| lock(session).hooked.steered.is_empty().then_some(()));
                self.cancel.run_until_cancelled(vetted).await.ok_or(TurnError::Cancelled)?;
                continue;
            };
            match next {
                Next::Finish(Ok(answer)) if self.is_unheard() => self.run_stop_hooks(&answer).await?,
                Next::Finish(Ok(answer)) => return Ok(answer),
                _ if self.cancel.is_cancelled() => return Err(TurnError::Cancelled),
                Next::Finish(Err(stop)) => return Err(stop.into()),
                Next::Idle => return Err(TurnError::NoTurn),
                Next::NewWindow => self.new_window(),
                Next::Take(message) => self.take(message).await,
                Next::Compact | Next::Request | Next::Run(_) | Next::Wait(_) if self.thread.is_pausing() => {
                    return Err(self.pause().await);
                }
                Next::Compact => self.compact_at_limit().await?,
                Next::Request => self.request().await?,
                Next::Run(calls) => self.run_recorded_calls(&calls).await?,
                Next::Wait(_) => self.wait().await?,
            }
        }
    }

    /// A thread that was asked to pause stops once no call runs below it. A child only stands still, since its parent
    /// would take the end of its turn for the end of its work.
    async fn pause(&self) -> TurnError {
        let thread = self.thread;
        thread.ancestors().for_each(|ancestor| ancestor.ledger.wake());
        let is_own = lock(&thread.session).is_pausing;
        let at_rest = thread.ledger.until(|| (is_own && !thread.has_calls_running_below()).then_some(()));
        match self.cancel.run_until_cancelled(at_rest).await {
            Some(()) => TurnError::Waiting(thread.read(ThreadState::questions)),
            None => TurnError::Cancelled,
        }
    }

    /// Whether hooks have yet to see the last response.
    fn is_unheard(&self) -> bool {
        self.thread.has_hooks() && self.heard_at != Some(self.thread.read(ThreadState::steps))
    }

    /// `None` while hooks look at steered input.
    fn next(&mut self) -> Option<Next> {
        if self.thread.read(ThreadState::limits_time) {
            self.thread.record_time();
        }
        // Under one lock, so that steered input is either taken by this turn or given back to its sender.
        let mut session = lock(&self.thread.session);
        if !session.hooked.steered.is_empty() {
            return None;
        }
        let next = self.thread.read(ThreadState::next);
        if matches!(next, Next::Finish(Ok(_))) && !self.is_unheard() {
            session.open_turns -= usize::from(std::mem::take(&mut self.takes_input));
        }
        Some(next)
    }
}
