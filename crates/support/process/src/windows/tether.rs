//! The host's hold on a job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::Job;

/// How long a kill waits.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

/// Windows has no signals, so each of these kills. The exit code is what a Unix shell would report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(u32);

impl Signal {
    /// For Ctrl-C.
    pub const INT: Self = Self(2);
    /// For a stop that cannot wait.
    pub const KILL: Self = Self(9);
    /// For an orderly stop.
    pub const TERM: Self = Self(15);
}

pub(crate) struct Tether(pub(super) Arc<Job>);

impl Tether {
    pub(crate) fn signal(&self, signal: Signal) {
        self.0.terminate(128 + signal.0);
    }

    pub(crate) fn cut(&self) {
        self.signal(Signal::KILL);
        let start = Instant::now();
        while !self.0.is_empty() && start.elapsed() < KILL_PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
