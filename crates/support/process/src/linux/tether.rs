//! The host's hold on a keeper.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SendFlags;
use rustix::process::Signal;

/// How long a kill waits. A process in an uninterruptible call may take longer to die.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

/// A socket to the keeper, which passes on each byte as a signal, and kills everything at the end of the stream.
pub(crate) struct Tether(pub(super) Arc<UnixStream>);

impl Tether {
    pub(crate) fn signal(&self, signal: Signal) {
        // It fails only if the keeper has ended.
        let _ =
            rustix::net::send(&*self.0, &[signal.as_raw() as u8], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    }

    pub(crate) fn cut(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
        let patience = Timespec::try_from(KILL_PATIENCE).ok();
        let _ = rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&*self.0, PollFlags::HUP)], patience.as_ref())
        });
    }
}
