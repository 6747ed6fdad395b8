//! The host's hold on a process group.

use rustix::process::{Pid, Signal, kill_process_group};

/// A group's id is not given to another while it has a member.
pub(crate) struct Tether(pub(super) Pid);

impl Tether {
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.0, signal);
    }

    pub(crate) fn cut(&self) {
        self.signal(Signal::KILL);
    }
}
