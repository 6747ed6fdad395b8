use std::time::Duration;

use tokio::time::{Instant, sleep};
use toolyard_retry::Backoff;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSES: Backoff = Backoff::new(Duration::from_millis(250), LONGEST_PAUSE);

/// The wait before a stream is opened again. It grows while streams keep ending early.
pub(super) struct Pause {
    earlier: u32,
    since: Instant,
}

impl Default for Pause {
    fn default() -> Self {
        Self { earlier: 0, since: Instant::now() }
    }
}

impl Pause {
    pub(super) async fn wait(&mut self, requested: Option<Duration>) {
        if self.since.elapsed() > LONGEST_PAUSE {
            self.earlier = 0;
        }
        let own = PAUSES.wait(self.earlier);
        sleep(requested.map_or(own, |requested| requested.max(own / 8))).await;
        *self = Self { earlier: self.earlier.saturating_add(1), since: Instant::now() };
    }
}
