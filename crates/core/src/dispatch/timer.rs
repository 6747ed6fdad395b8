use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// Counts a handler's running time, which stands still while the call, or one that it made, waits for a person.
#[derive(Default)]
pub(super) struct Timer {
    pauses: watch::Sender<usize>,
    caller: Option<Arc<Timer>>,
}

/// Keeps a timer and those of its callers paused.
pub(super) struct Paused(Arc<Timer>);

impl Timer {
    pub(super) fn under(caller: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { caller, ..Self::default() })
    }

    pub(super) fn pause(self: &Arc<Self>) -> Paused {
        self.with_callers().for_each(|timer| timer.pauses.send_modify(|pauses| *pauses += 1));
        Paused(Arc::clone(self))
    }

    /// Resolves after `left` of running time.
    pub(super) async fn run_out(&self, mut left: Duration) {
        let mut pauses = self.pauses.subscribe();
        loop {
            let _ = pauses.wait_for(|pauses| *pauses == 0).await;
            let resumed = Instant::now();
            if tokio::time::timeout(left, pauses.wait_for(|pauses| *pauses > 0)).await.is_err() {
                return;
            }
            left = left.saturating_sub(resumed.elapsed());
        }
    }

    fn with_callers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |timer| timer.caller.as_deref())
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.with_callers().for_each(|timer| timer.pauses.send_modify(|pauses| *pauses -= 1));
    }
}
