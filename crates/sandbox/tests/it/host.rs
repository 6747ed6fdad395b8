//! Another host: this test binary again, in a child process that the test can stop at each change to a file.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libc::{c_long, pid_t};

const WORKSPACE: &str = "TOOLYARD_TEST_WORKSPACE";

/// With these, `openat` that creates and `write` to a file.
const CHANGING: [c_long; 16] = [
    libc::SYS_fchmod,
    libc::SYS_fchown,
    libc::SYS_fdatasync,
    libc::SYS_flock,
    libc::SYS_fremovexattr,
    libc::SYS_fsetxattr,
    libc::SYS_fsync,
    libc::SYS_ftruncate,
    libc::SYS_linkat,
    libc::SYS_mkdirat,
    libc::SYS_pwrite64,
    libc::SYS_pwritev,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_symlinkat,
    libc::SYS_unlinkat,
];

/// Runs the calling test again, where [`workspace`] gives `work`. It finds its temporary folder beside that.
pub(crate) fn again(work: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).stdout(Stdio::null());
    command.env(WORKSPACE, work).env("TMPDIR", work.parent().unwrap());
    command
}

/// In the child, the workspace that it was given.
pub(crate) fn workspace() -> Option<PathBuf> {
    std::env::var_os(WORKSPACE).map(PathBuf::from)
}

/// If this is root, makes it a plain user with one more group.
pub(crate) fn leave_root(user: u32, group: u32) {
    if rustix::process::geteuid().is_root() {
        // SAFETY: the list has the one group that is announced.
        let results = unsafe { [libc::setgroups(1, &group), libc::setgid(user), libc::setuid(user)] };
        assert_eq!(results, [0; 3]);
    }
}

/// Shows `kill` the number of each system call that is about to change a file, and kills the child there if it says
/// so. Answers whether it did. A child that is not killed must succeed.
#[allow(clippy::zombie_processes, reason = "`waitpid` reaps it")]
pub(crate) fn trace(mut command: Command, mut kill: impl FnMut(c_long) -> bool) -> bool {
    // SAFETY: the closure makes one system call, with no pointer.
    unsafe {
        command.process_group(0).pre_exec(|| match libc::ptrace(libc::PTRACE_TRACEME, 0, 0usize, 0usize) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
    let child = command.spawn().unwrap().id() as pid_t;
    let options = libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_EXITKILL;
    let mut killed = false;
    loop {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let thread = unsafe { libc::waitpid(-child, &mut status, libc::__WALL) };
        assert!(thread > 0, "{}", std::io::Error::last_os_error());
        if !libc::WIFSTOPPED(status) {
            if thread == child {
                assert!(killed || status == 0, "the child ended with {status:#x}");
                return killed;
            }
            continue;
        }
        let signal = libc::WSTOPSIG(status);
        let at_call = signal == libc::SIGTRAP | 0x80;
        killed = killed || (at_call && change(thread).is_some_and(&mut kill));
        let passed = if at_call || matches!(signal, libc::SIGTRAP | libc::SIGSTOP) { 0 } else { signal };
        // SAFETY: these take no pointer, and the child is not yet reaped, so its id is still its own.
        unsafe {
            if killed {
                libc::kill(child, libc::SIGKILL);
                continue;
            }
            if signal == libc::SIGTRAP {
                libc::ptrace(libc::PTRACE_SETOPTIONS, thread, 0usize, options as usize);
            }
            libc::ptrace(libc::PTRACE_SYSCALL, thread, 0usize, passed as usize);
        }
    }
}

/// Kills the child before its change of this number, from 0. Answers whether it came so far.
pub(crate) fn kill_at(command: Command, number: usize) -> bool {
    let mut numbers = 0..;
    trace(command, |_| numbers.next() == Some(number))
}

/// The system call that a stopped thread is entering, if that changes a file.
fn change(thread: pid_t) -> Option<c_long> {
    const GET_SYSCALL_INFO: u16 = 0x420e;
    const ENTRY: u8 = 1;
    // The kind of stop, two addresses, the call's number, and its arguments.
    let mut info = [0u64; 10];
    // SAFETY: the kernel writes no more than the size that it is given.
    unsafe { libc::ptrace(GET_SYSCALL_INFO.into(), thread, size_of_val(&info), info.as_mut_ptr()) };
    let [kind, _, _, number, first, _, third, ..] = info;
    let changes = match number as c_long {
        _ if kind.to_ne_bytes()[0] != ENTRY => false,
        libc::SYS_openat => third & libc::O_CREAT as u64 != 0,
        libc::SYS_write => first > 2 && Path::new(&format!("/proc/{thread}/fd/{first}")).is_file(),
        number => CHANGING.contains(&number),
    };
    changes.then_some(number as c_long)
}
