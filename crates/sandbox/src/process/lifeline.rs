//! Has the kernel end a process group when the host dies, even by SIGKILL.
//!
//! The host holds both ends of an idle pipe. Each end is set to send SIGKILL to the group when the other one closes,
//! so the order in which a dying host's descriptors close does not matter.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

/// From `asm-generic/fcntl.h`; the `libc` crate lacks it on most targets.
const F_SETSIG: libc::c_int = 10;

pub(super) struct Lifeline([OwnedFd; 2]);

impl Lifeline {
    pub(super) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self([reader.into(), writer.into()]))
    }

    /// Aims it at the group that the calling process leads. The child calls this before `exec`, while its own copies
    /// keep the pipe open, so there is no moment at which the host can die unnoticed.
    #[expect(unsafe_code)]
    pub(super) fn arm(&self) -> io::Result<()> {
        let group = -rustix::process::getpid().as_raw_pid();
        for end in &self.0 {
            for (action, value) in
                [(libc::F_SETOWN, group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
            {
                // SAFETY: the descriptor is open, and each of these actions takes an integer.
                if unsafe { libc::fcntl(end.as_raw_fd(), action, value) } == -1 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(())
    }
}
