//! The host's ends of a program's standard streams. They need a Tokio runtime with I/O enabled.

use std::io;
#[cfg(unix)]
use std::os::fd::{AsFd, OwnedFd};

// Windows cannot poll an anonymous pipe, so there it is used as a file is.
#[cfg(windows)]
pub use tokio::fs::{File as Receiver, File as Sender};
#[cfg(unix)]
pub use tokio::net::unix::pipe::{Receiver, Sender};

/// An open pipe, terminal or file that a program can be given.
#[cfg(unix)]
pub type Stream = OwnedFd;
/// An open pipe or file that a program can be given.
#[cfg(windows)]
pub type Stream = std::os::windows::io::OwnedHandle;

/// What leads to a program's standard input, and comes from its output and error.
#[non_exhaustive]
pub struct Pipes {
    /// Dropping it ends the program's input.
    pub input: Sender,
    /// Its standard output.
    pub output: Receiver,
    /// Its standard error.
    pub errors: Receiver,
}

impl Pipes {
    /// Also gives the program's ends.
    pub(crate) fn new() -> io::Result<(Self, [Stream; 3])> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let ours = Self { input: sender(input.1)?, output: receiver(output.0)?, errors: receiver(errors.0)? };
        Ok((ours, [input.0.into(), output.1.into(), errors.1.into()]))
    }
}

/// Makes a pipe's reading end asynchronous.
pub fn receiver(end: io::PipeReader) -> io::Result<Receiver> {
    #[cfg(unix)]
    return Receiver::from_owned_fd(end.into());
    #[cfg(windows)]
    Ok(Receiver::from_std(Stream::from(end).into()))
}

fn sender(end: io::PipeWriter) -> io::Result<Sender> {
    #[cfg(unix)]
    return Sender::from_owned_fd(end.into());
    #[cfg(windows)]
    Ok(Sender::from_std(Stream::from(end).into()))
}

/// Tells how much waits in a pipe. The pipe may stay open for as long as this lives.
pub struct Gauge(#[cfg(unix)] OwnedFd);

impl Gauge {
    /// For the pipe that `sender` feeds.
    #[cfg_attr(windows, expect(unused_variables))]
    pub fn of(sender: &Sender) -> io::Result<Self> {
        #[cfg(unix)]
        return sender.as_fd().try_clone_to_owned().map(Self);
        #[cfg(windows)]
        Ok(Self())
    }

    /// The bytes that the program has yet to read, if the system tells a writer that.
    pub fn unread(&self) -> Option<u64> {
        #[cfg(unix)]
        return rustix::io::ioctl_fionread(&self.0).ok();
        #[cfg(windows)]
        None
    }
}
