//! The host's side of a keeper: one thread for each, which starts it, hears from it and reaps it.
#![expect(unsafe_code)]

mod clone;
mod enclosure;
mod keeper;
mod leader;
mod tether;

use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, mpsc};

use rustix::process::Signal;
use tokio::sync::watch;

pub use self::clone::aside;
use self::clone::{Stack, block_signals, reap};
pub use self::enclosure::Enclosure;
use self::leader::Leader;
pub(crate) use self::tether::Tether;
use crate::{Child, Program};

/// There is such a thread for each child, and it only waits. The default would be 2 MiB of address space.
const ATTENDANT_STACK_BYTES: usize = 128 << 10;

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
