//! The process between the host and a program. It shares the host's memory, so it only makes system calls.
//!
//! It sends two numbers: the program's id, or the negated error that kept it from starting; and its wait status.

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::SendFlags;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::clone::{Stack, aside, clone, clone_raw, last_errno, signals};
use super::enclosure::Enclosure;
use super::leader::Leader;

pub(super) struct Job<'a> {
    /// Valid until the first number is sent.
    pub(super) leader: *const Leader,
    pub(super) socket: RawFd,
    /// For the leader, until it calls `exec`.
    pub(super) stack: &'a Stack,
}

/// # Safety
/// `job` and `stack` must last until the keeper is reaped, and the calling thread too, with its signals blocked.
pub(super) unsafe fn start(job: &Job<'_>, enclosure: Option<&dyn Enclosure>, stack: &Stack) -> Result<Pid> {
    let argument = std::ptr::from_ref(job).cast_mut().cast();
    // SAFETY: as the caller and the enclosure promise.
    unsafe {
        match enclosure.map(|enclosure| (enclosure, enclosure.namespaces().bits().cast_signed())) {
            None | Some((_, 0)) => clone_raw(0, stack, main, argument),
            Some((enclosure, namespaces)) => aside(|| {
                enclosure.join()?;
                clone_raw(libc::CLONE_PARENT | namespaces, stack, main, argument)
            }),
        }
    }
}

unsafe extern "C" fn main(job: *mut c_void) -> c_int {
    // SAFETY: `start` passes a job, and this process has its own copy of the socket.
    let (job, socket) = unsafe {
        let job = &*job.cast::<Job<'_>>();
        (job, BorrowedFd::borrow_raw(job.socket))
    };
    let send = |number: i32| _ = rustix::net::send(socket, &number.to_ne_bytes(), SendFlags::NOSIGNAL);
    // SAFETY: no number has been sent.
    let leader = unsafe { &*job.leader };
    let is_first = leader.enclosure().is_some_and(|it| it.namespaces().contains(UnshareFlags::NEWPID));
    match begin(leader, job) {
        Ok((leader, deaths)) => {
            send(leader.as_raw_pid());
            let mut tree = Tree { leader: Some(leader), is_first, report: send };
            tree.watch(socket, &deaths);
            tree.kill();
        }
        Err(errno) => send(-errno.raw_os_error()),
    }
    // Exiting would close it too, but only after the namespaces are taken down.
    let _ = rustix::net::shutdown(socket, rustix::net::Shutdown::Both);
    0
}

/// Gives the leader, and a descriptor that is readable when a child has ended.
fn begin(leader: &Leader, job: &Job<'_>) -> Result<(Pid, OwnedFd)> {
    // Out of the host's group and name, so that what kills the host leaves this to clean up.
    process::setsid()?;
    rustix::thread::set_name(c"keeper")?;
    process::set_child_subreaper(Some(Pid::INIT))?;
    // SAFETY: the default action runs no code. A host that ignores this signal would lose every status.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };

    let failure = Cell::new(None);
    let run = || {
        failure.set(leader.exec().err());
        127
    };
    // SAFETY: with `CLONE_VFORK` this goes on only when that process has ended or called `exec`.
    let id = unsafe { clone(libc::CLONE_VFORK | libc::SIGCHLD, job.stack, &run) }?;
    if let Some(errno) = failure.get() {
        let _ = process::waitpid(Some(id), WaitOptions::empty());
        return Err(errno);
    }
    close_all_but(job.socket);
    let _ = process::chdir(c"/");
    tie(id);
    // SAFETY: it takes a set, and gives a new descriptor.
    match unsafe { libc::signalfd(-1, &signals(&[libc::SIGCHLD]), 0) } {
        // SAFETY: nothing else owns it.
        deaths @ 0.. => Ok((id, unsafe { OwnedFd::from_raw_fd(deaths) })),
        _ => Err(last_errno()),
    }
}

/// Has the kernel kill the leader's group when the keeper dies, as it does with a host that runs out of memory.
///
/// Each end of a pipe that stays open is set to send the signal when the other closes.
fn tie(leader: Pid) {
    /// From `asm-generic/fcntl.h`; the `libc` crate lacks it on most targets.
    const F_SETSIG: c_int = 10;
    let mut ends = [0; 2];
    // SAFETY: the first call fills the array, and the others take integers.
    unsafe {
        if libc::pipe(ends.as_mut_ptr()) == 0 {
            for end in ends {
                libc::fcntl(end, libc::F_SETOWN, -leader.as_raw_pid());
                libc::fcntl(end, F_SETSIG, libc::SIGKILL);
                libc::fcntl(end, libc::F_SETFL, libc::O_ASYNC);
            }
        }
    }
}

/// The host's pipes, sockets and file locks must not stay open here.
fn close_all_but(kept: RawFd) {
    let kept = kept.cast_unsigned();
    for (first, last) in
        kept.checked_sub(1).map(|below| (0, below)).into_iter().chain([(kept + 1, c_uint::MAX)])
    {
        // SAFETY: this process has its own table, and uses no other descriptor from before.
        unsafe {
            // Linux has this call from 5.9 on.
            if libc::syscall(libc::SYS_close_range, first, last, 0) != 0 {
                let most = process::getrlimit(process::Resource::Nofile).current.unwrap_or(1 << 20);
                (first..=last.min(most as c_uint)).for_each(|fd| _ = libc::close(fd.cast_signed()));
            }
        }
    }
}

struct Tree<R> {
    /// Until it is reaped, after which its id may be another's.
    leader: Option<Pid>,
    /// Whether the keeper is the first process of a PID namespace.
    is_first: bool,
    report: R,
}

impl<R: Fn(i32)> Tree<R> {
    /// Returns when no process is left, or the host has let go.
    fn watch(&mut self, socket: BorrowedFd<'_>, deaths: &OwnedFd) {
        loop {
            loop {
                match self.reap(WaitOptions::NOHANG) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(_) => return,
                }
            }
            let mut waits = [PollFd::new(&socket, PollFlags::IN), PollFd::new(deaths, PollFlags::IN)];
            let _ = poll(&mut waits, None);
            let [asked, died] = waits.map(|wait| !wait.revents().is_empty());
            let mut buffer = [0; size_of::<libc::signalfd_siginfo>()];
            if died {
                let _ = rustix::io::read(deaths, &mut buffer);
            }
            if asked {
                let Ok(1) = rustix::io::read(socket, &mut buffer[..1]) else { return };
                if let Some((leader, signal)) = self.leader.zip(Signal::from_named_raw(buffer[0].into())) {
                    let _ = process::kill_process_group(leader, signal);
                }
            }
        }
    }

    /// Whether a child had ended. An error if there is none.
    fn reap(&mut self, options: WaitOptions) -> Result<bool> {
        let any_kind = WaitOptions::from_bits_retain(libc::__WALL.cast_unsigned());
        let Some((id, status)) = process::wait(options | any_kind)? else { return Ok(false) };
        if self.leader.take_if(|leader| *leader == id).is_some() {
            (self.report)(status.as_raw());
        }
        Ok(true)
    }

    /// The children of each that dies become the keeper's, and are next.
    fn kill(&mut self) {
        loop {
            let group =
                self.leader.is_some_and(|leader| process::kill_process_group(leader, Signal::KILL).is_ok());
            // SAFETY: it takes integers. In a PID namespace, -1 is every other process of that namespace.
            let others =
                if self.is_first { unsafe { libc::kill(-1, libc::SIGKILL) == 0 } } else { kill_children() };
            if !(group || others) || self.reap(WaitOptions::empty()).is_err() {
                return;
            }
        }
    }
}

/// Whether there was one that could be signalled. They are unreaped, so no id can be a stranger's.
fn kill_children() -> bool {
    let mut list = [0; 4096];
    let read = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty())
        .and_then(|file| rustix::io::read(file, &mut list));
    // Each id ends in a space, so one that the buffer cuts off is left for the next round.
    let ids = list[..read.unwrap_or(0)]
        .split_inclusive(|byte| *byte == b' ')
        .filter_map(|id| Pid::from_raw(str::from_utf8(id.strip_suffix(b" ")?).ok()?.parse().ok()?));
    ids.fold(false, |any, id| any | (process::kill_process(id, Signal::KILL) != Err(Errno::PERM)))
}
