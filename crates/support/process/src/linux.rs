//! The host's side of a keeper: one thread for each, which starts it, hears from it and reaps it.
#![expect(unsafe_code)]

mod clone;
mod keeper;
mod leader;

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SendFlags;
use rustix::process::Signal;
use rustix::thread::UnshareFlags;
use tokio::sync::watch;

pub use self::clone::aside;
use self::clone::{Stack, block_signals, reap};
use self::leader::Leader;
use crate::{Child, Program};

/// There is such a thread for each child, and it only waits. The default would be 2 MiB of address space.
const ATTENDANT_STACK_BYTES: usize = 128 << 10;
/// How long a kill waits. A process in an uninterruptible call may take longer to die.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

/// Namespaces and restrictions around a program.
///
/// # Safety
/// Its methods run in processes that share the host's memory, and can be killed at any point. They may make system
/// calls, but must not allocate, take a lock or panic.
pub unsafe trait Enclosure: Send + Sync + 'static {
    /// Enters namespaces that exist already.
    fn join(&self) -> rustix::io::Result<()> {
        Ok(())
    }

    /// The namespaces to make inside those. With a PID namespace, the keeper is its first process.
    fn namespaces(&self) -> UnshareFlags {
        UnshareFlags::empty()
    }

    /// Runs in the program's process, once that has its descriptors and before it enters its folder.
    fn enter(&self) -> rustix::io::Result<()>;
}

/// A socket to the keeper, which passes on each byte as a signal, and kills everything at the end of the stream.
pub(crate) struct Tether(Arc<UnixStream>);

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

pub(crate) fn spawn(
    program: &Program,
    stdio: [OwnedFd; 3],
    enclosure: Option<Box<dyn Enclosure>>,
) -> io::Result<Child> {
    let leader = Leader::new(program, stdio, enclosure)?;
    let (ours, theirs) = UnixStream::pair()?;
    let socket = Arc::new(ours);
    let tether = Tether(Arc::clone(&socket));
    let (started, start) = mpsc::sync_channel(1);
    let (report, status) = watch::channel(None);
    let thread = std::thread::Builder::new().name("toolyard-child".into()).stack_size(ATTENDANT_STACK_BYTES);
    thread.spawn(move || attend(leader, &socket, theirs, &started, report))?;
    let id = start.recv().map_err(io::Error::other)??;
    Ok(Child { id, status, tether, is_released: false })
}

/// The keeper uses this thread's `errno`, and stacks that this function owns, so it returns only once that is reaped.
fn attend(
    leader: Leader,
    mut socket: &UnixStream,
    theirs: UnixStream,
    started: &mpsc::SyncSender<io::Result<u32>>,
    report: watch::Sender<Option<ExitStatus>>,
) {
    block_signals();
    let stacks = [Stack::new(), Stack::new()];
    let job = keeper::Job { leader: &raw const leader, socket: theirs.as_raw_fd(), stack: &stacks[0] };
    // SAFETY: `leader` is dropped only after the keeper's first number or its end, and the rest after its reaping.
    let keeper = unsafe { keeper::start(&job, leader.enclosure(), &stacks[1]) };
    drop(theirs);
    let keeper = match keeper {
        Ok(keeper) => keeper,
        Err(errno) => return drop(started.send(Err(errno.into()))),
    };
    let mut next = || {
        let mut number = [0; 4];
        socket.read_exact(&mut number).map(|()| i32::from_ne_bytes(number))
    };
    let id = next().and_then(|id| u32::try_from(id).map_err(|_| io::Error::from_raw_os_error(-id)));
    drop(leader);
    if id.is_err() {
        reap(keeper);
        return drop(started.send(id));
    }
    let _ = started.send(id);
    // A keeper that is killed takes the program along.
    report.send_replace(Some(ExitStatus::from_raw(next().unwrap_or(Signal::KILL.as_raw()))));
    reap(keeper);
}
