use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use toolyard_extension_api::{Clock, async_trait};

/// A clock that moves only when the test says so. Clones share it.
///
/// Lend it with `.capability(clock.shared())`.
#[derive(Clone, Debug)]
pub struct TestClock(watch::Sender<State>);

#[derive(Debug)]
struct State {
    now: SystemTime,
    sleeps: Vec<Duration>,
    skips_sleeps: bool,
}

impl TestClock {
    /// A clock that stands at so many seconds after the Unix epoch.
    pub fn at(unix_seconds: u32) -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(unix_seconds.into());
        Self(watch::Sender::new(State { now, sleeps: Vec::new(), skips_sleeps: false }))
    }

    /// Makes each sleep return at once and move the clock by its length, in place of waiting for [`Self::advance`].
    #[must_use]
    pub fn skipping_sleeps(self) -> Self {
        self.0.send_modify(|state| state.skips_sleeps = true);
        self
    }

    /// This clock, as the capability that tools ask for.
    pub fn shared(&self) -> Arc<dyn Clock> {
        Arc::new(self.clone())
    }

    /// Moves the clock on, and wakes the sleeps that have run out.
    pub fn advance(&self, duration: Duration) {
        self.0.send_modify(|state| state.now = state.now.checked_add(duration).unwrap_or(state.now));
    }

    /// The length of every sleep that has begun.
    pub fn sleeps(&self) -> Vec<Duration> {
        self.0.borrow().sleeps.clone()
    }

    /// Waits until `count` sleeps have begun in all.
    pub async fn wait_for_sleeps(&self, count: usize) {
        let _ = self.0.subscribe().wait_for(|state| state.sleeps.len() >= count).await;
    }
}

/// A clock that stands at 2025-01-01 00:00:00 UTC.
impl Default for TestClock {
    fn default() -> Self {
        Self::at(1_735_689_600)
    }
}

#[async_trait]
impl Clock for TestClock {
    fn now(&self) -> SystemTime {
        self.0.borrow().now
    }

    async fn sleep(&self, duration: Duration) {
        let mut end = None;
        self.0.send_modify(|state| {
            end = state.now.checked_add(duration);
            state.sleeps.push(duration);
            state.now = end.filter(|_| state.skips_sleeps).unwrap_or(state.now);
        });
        let _ = self.0.subscribe().wait_for(|state| end.is_some_and(|end| state.now >= end)).await;
    }
}
