//! The pipe or terminal between the host and a command.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

pub(crate) struct Streams {
    host: OwnedFd,
    child: OwnedFd,
    tty: bool,
}

impl Streams {
    /// One pipe for both standard output and error, so that they keep their order.
    pub(crate) fn pipe() -> io::Result<Self> {
        let (host, child) = io::pipe()?;
        Ok(Self { host: host.into(), child: child.into(), tty: false })
    }

    pub(crate) fn terminal() -> io::Result<Self> {
        Self::open_terminal().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open a terminal: {error}; run it without `tty`"))
        })
    }

    fn open_terminal() -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        #[cfg(target_os = "linux")]
        let flags = flags | OpenptFlags::CLOEXEC;
        let host = pty::openpt(flags)?;
        #[cfg(not(target_os = "linux"))]
        rustix::io::fcntl_setfd(&host, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&host)?;
        pty::unlockpt(&host)?;
        let name = pty::ptsname(&host, Vec::new())?;
        let child = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        tcsetwinsize(&child, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
        Ok(Self { host, child, tty: true })
    }

    pub(crate) fn child_terminal(&self) -> Option<BorrowedFd<'_>> {
        self.tty.then(|| self.child.as_fd())
    }

    /// Gives `command` its end, and returns the host's.
    pub(super) fn attach(self, command: &mut Command) -> io::Result<OwnedFd> {
        let stdin = if self.tty { self.child.try_clone()?.into() } else { Stdio::null() };
        command.stdin(stdin).stdout(self.child.try_clone()?).stderr(self.child);
        rustix::io::ioctl_fionbio(&self.host, true)?;
        Ok(self.host)
    }
}
