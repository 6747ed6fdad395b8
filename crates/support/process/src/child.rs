use std::io;
use std::process::ExitStatus;

use tokio::sync::watch;

use crate::Signal;
#[cfg(target_os = "linux")]
use crate::linux::Tether;
#[cfg(all(unix, not(target_os = "linux")))]
use crate::portable::Tether;
#[cfg(windows)]
use crate::windows::Tether;

/// A running program. Dropping it kills the program and all that it has started.
pub struct Child {
    pub(crate) id: u32,
    pub(crate) status: watch::Receiver<Option<ExitStatus>>,
    pub(crate) tether: Tether,
    pub(crate) is_released: bool,
}

impl Child {
    /// The program's process id, as it sees it itself.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Waits for the program itself to end. What it has started may still run.
    pub async fn exited(&self) -> io::Result<ExitStatus> {
        let status = self.status.clone().wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.ok_or_else(|| io::Error::other("its exit status was lost"))
    }

    /// Signals the program's process group, if the program still runs. On Windows every signal kills.
    pub fn signal(&self, signal: Signal) {
        self.tether.signal(signal);
    }

    /// Kills the program and all that it has started, and gives them a moment to go: the host may be about to exit.
    pub fn kill(&self) {
        self.tether.cut();
    }

    /// Lets what it has started run on for as long as the host does.
    pub fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_released {
            self.kill();
        }
    }
}

/// The signal that ended a program, if one did.
#[cfg_attr(windows, expect(unused_variables))]
pub fn ending_signal(status: ExitStatus) -> Option<i32> {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status);
    #[cfg(windows)]
    None
}
