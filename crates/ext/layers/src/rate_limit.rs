use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use toolyard_extension_api::{
    FunctionCallError, Handler, ToolInvocation, ToolLayer, ToolOutput, async_trait,
};

/// Makes calls wait, in their order, so that only so many start in any period.
///
/// All its tools, all threads and its clones share the allowance. The wait does not count towards a call's time-out,
/// and a call that is cancelled in it uses nothing up.
#[derive(Clone, Debug)]
#[must_use]
pub struct RateLimit {
    calls: usize,
    period: Duration,
    /// The latest starts, oldest first. The lock is fair, and so is the queue.
    starts: Arc<Mutex<VecDeque<Instant>>>,
}

impl RateLimit {
    /// Lets `calls` start in any `period`, and at least one.
    pub fn new(calls: usize, period: Duration) -> Self {
        Self { calls: calls.max(1), period, starts: Arc::default() }
    }

    async fn take_turn(&self) {
        let mut starts = self.starts.lock().await;
        while starts.front().is_some_and(|start| start.elapsed() >= self.period) {
            starts.pop_front();
        }
        if let Some(oldest) = starts.front().filter(|_| starts.len() >= self.calls) {
            tokio::time::sleep(self.period.saturating_sub(oldest.elapsed())).await;
            starts.pop_front();
        }
        starts.push_back(Instant::now());
    }
}

#[async_trait]
impl ToolLayer for RateLimit {
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
        match call.untimed(call.cancellation().run_until_cancelled(self.take_turn())).await {
            Some(()) => inner.run(call).await,
            None => Err(FunctionCallError::respond("Tool call not run: it was cancelled at a rate limit.")),
        }
    }
}
