//! The pipe or terminal between the host and a command.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

const TERMINAL: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub(crate) struct Streams {
    pub(super) host: OwnedFd,
    child: OwnedFd,
    pub(super) tty: bool,
}

impl Streams {
    /// One pipe for both standard output and error, so that they keep their order.
    pub(crate) fn pipe() -> io::Result<Self> {
        let (host, child) = io::pipe()?;
        Ok(Self { host: host.into(), child: child.into(), tty: false })
    }

    /// `folder` is the `/dev/pts` that the command sees, if that is not the machine's.
    pub(crate) fn terminal(folder: Option<BorrowedFd<'_>>) -> io::Result<Self> {
        Self::open_terminal(folder).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open a terminal: {error}; run it without `tty`"))
        })
    }

    fn open_terminal(folder: Option<BorrowedFd<'_>>) -> io::Result<Self> {
        let host = match folder {
            Some(folder) => rustix::fs::openat(folder, "ptmx", TERMINAL, Mode::empty())?,
            None => pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?,
        };
        rustix::io::fcntl_setfd(&host, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&host)?;
        pty::unlockpt(&host)?;
        let name = pty::ptsname(&host, Vec::new())?;
        let child = match folder.zip(name.to_bytes().strip_prefix(b"/dev/pts/")) {
            Some((folder, number)) => rustix::fs::openat(folder, number, TERMINAL, Mode::empty())?,
            None => rustix::fs::open(&name, TERMINAL, Mode::empty())?,
        };
        tcsetwinsize(&child, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
        Ok(Self { host, child, tty: true })
    }

    /// The command's standard input, output and error.
    pub(crate) fn stdio(&self) -> io::Result<[OwnedFd; 3]> {
        let stdin = if self.tty { self.child.try_clone()? } else { std::fs::File::open("/dev/null")?.into() };
        Ok([stdin, self.child.try_clone()?, self.child.try_clone()?])
    }
}
