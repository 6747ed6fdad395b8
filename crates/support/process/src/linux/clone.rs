//! Processes that share the host's memory, so that starting one copies no page tables.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitOptions, waitpid};

/// Far more than the few frames that run on one. Only what is touched takes memory.
const STACK_BYTES: usize = 120 << 10;

pub(super) struct Stack(Box<[MaybeUninit<Cell<u128>>]>);

impl Stack {
    pub(super) fn new() -> Self {
        Self(Box::new_uninit_slice(STACK_BYTES / size_of::<u128>()))
    }
}

/// Runs `work` in a new process, which exits with what it returns. `flags` are added to `CLONE_VM`.
///
/// # Safety
/// `work` may only make system calls. It and `stack` must last until that process has ended or called `exec`.
pub(super) unsafe fn clone<F: Fn() -> c_int>(flags: c_int, stack: &Stack, work: &F) -> Result<Pid> {
    unsafe extern "C" fn run<F: Fn() -> c_int>(work: *mut c_void) -> c_int {
        // SAFETY: it is the reference below.
        unsafe { (*work.cast::<F>())() }
    }
    // SAFETY: as the caller promises. Stacks grow downwards on every Linux that Rust supports.
    unsafe { clone_raw(flags, stack, run::<F>, std::ptr::from_ref(work).cast_mut().cast()) }
}

/// # Safety
/// As for [`clone`], with `entry` and `argument` in the place of `work`.
pub(super) unsafe fn clone_raw(
    flags: c_int,
    stack: &Stack,
    entry: unsafe extern "C" fn(*mut c_void) -> c_int,
    argument: *mut c_void,
) -> Result<Pid> {
    let top = stack.0.as_ptr_range().end.cast_mut().cast();
    // SAFETY: the two types differ only in `unsafe`, and the rest is as the caller promises.
    let id = unsafe {
        let entry =
            std::mem::transmute::<unsafe extern "C" fn(_) -> _, extern "C" fn(*mut c_void) -> c_int>(entry);
        libc::clone(entry, top, flags | libc::CLONE_VM, argument)
    };
    Pid::from_raw(id.max(0)).ok_or_else(last_errno)
}

pub(super) fn last_errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}

/// Runs `work` in a short-lived process that shares this one's memory and descriptors. Unlike a thread, that can enter a
/// user namespace. What it opens is open here.
///
/// # Safety
/// `work` may make system calls, but must not allocate, take a lock or panic.
pub unsafe fn aside<T>(work: impl Fn() -> Result<T>) -> Result<T> {
    let (stack, result) = (Stack::new(), Cell::new(Err(Errno::CHILD)));
    let before = block_signals();
    let work = || {
        result.set(work());
        0
    };
    // SAFETY: with `CLONE_VFORK` this thread goes on only when that process has ended.
    let process = unsafe { clone(libc::CLONE_VFORK | libc::CLONE_FILES, &stack, &work) };
    set_mask(&before);
    reap(process?);
    result.into_inner()
}

/// These processes send no signal when they end, so a host's own `wait` never takes one.
pub(super) fn reap(process: Pid) {
    let any_kind = WaitOptions::from_bits_retain(libc::__WALL.cast_unsigned());
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(process), any_kind));
}

/// No handler of the host's may run in a process that shares its memory. Gives the mask as it was.
pub(super) fn block_signals() -> libc::sigset_t {
    let mut all = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises the set.
    set_mask(unsafe {
        libc::sigfillset(all.as_mut_ptr());
        all.assume_init_ref()
    })
}

/// The set of these signals.
pub(super) fn signals(members: &[c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        members.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

pub(super) fn set_mask(mask: &libc::sigset_t) -> libc::sigset_t {
    let mut before = signals(&[]);
    // SAFETY: both point to sets.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, &raw mut before) };
    before
}
