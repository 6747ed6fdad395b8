//! A shell that leads its own session, and the process group that ends with it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
#[cfg(target_os = "linux")]
use std::sync::Arc;
use std::sync::mpsc;
use std::thread;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::sync::watch;

#[cfg(target_os = "linux")]
use super::lifeline::Lifeline;
use crate::confine::Confinement;

type Exit = Option<rustix::io::Result<i32>>;

pub(super) struct Group {
    leader: Pid,
    exit: watch::Receiver<Exit>,
    /// The leader is reaped only once this is dropped. Until then no other group can be given its id.
    _reaper: mpsc::Sender<Child>,
    #[cfg(target_os = "linux")]
    _lifeline: Arc<Lifeline>,
}

impl Group {
    #[expect(unsafe_code)]
    pub(super) fn spawn(
        mut command: Command,
        tty: bool,
        confinement: Option<Confinement>,
    ) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let lifeline = Arc::new(Lifeline::new()?);
        #[cfg(target_os = "linux")]
        let childs_lifeline = Arc::clone(&lifeline);

        // The thread comes first, so that no child is ever without one.
        let (reaper, children) = mpsc::channel();
        let (report, exit) = watch::channel(None);
        thread::Builder::new().name("toolyard-reaper".into()).spawn(move || reap(&children, &report))?;

        let prepare = move || {
            // A session of its own also keeps the host's terminal out of reach.
            rustix::process::setsid()?;
            if tty {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            shed_inheritance();
            #[cfg(target_os = "linux")]
            childs_lifeline.arm()?;
            confinement.as_ref().map_or(Ok(()), Confinement::enter)
        };
        // SAFETY: between fork and exec, `prepare` only makes system calls. It neither allocates nor locks.
        let child = unsafe { command.pre_exec(prepare) }.spawn().map_err(|error| {
            let shell = command.get_program().to_string_lossy();
            let shell = toolyard_extension_api::preview(&shell);
            let message = match error.kind() {
                io::ErrorKind::NotFound => format!("the shell `{shell}` was not found"),
                _ => format!("the shell `{shell}` could not be started: {error}"),
            };
            io::Error::new(error.kind(), message)
        })?;
        let leader = Pid::from_child(&child);
        // The thread cannot have ended: it is waiting for this.
        let _ = reaper.send(child);
        Ok(Self {
            leader,
            exit,
            _reaper: reaper,
            #[cfg(target_os = "linux")]
            _lifeline: lifeline,
        })
    }

    pub(super) fn signal(&self, signal: Signal) {
        // It fails only if nothing is left that the host may signal.
        let _ = kill_process_group(self.leader, signal);
    }

    /// Kills the group, and on Linux the rest of its session, before returning: the host may be about to exit.
    pub(super) fn kill(&self) {
        self.signal(Signal::KILL);
        #[cfg(target_os = "linux")]
        super::session::kill_other_groups(self.leader);
    }

    /// Waits for the leader's exit code.
    pub(super) async fn exited(&self) -> io::Result<i32> {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        exit.and_then(Result::ok).ok_or_else(|| {
            io::Error::other("the command's exit code was lost: the host reaped it or ignores SIGCHLD")
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

fn reap(children: &mpsc::Receiver<Child>, report: &watch::Sender<Exit>) {
    let Ok(mut child) = children.recv() else { return };
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&child)), options));
    let code = status.and_then(|status| {
        let code =
            status.and_then(|status| status.exit_status().or(status.terminating_signal().map(|n| 128 + n)));
        code.ok_or(rustix::io::Errno::CHILD)
    });
    report.send_replace(Some(code));
    // After the report, which should not wait for a search. After an error, the id may be someone else's.
    #[cfg(target_os = "linux")]
    if code.is_ok() {
        super::session::kill_other_groups(Pid::from_child(&child));
    }
    // This returns when the group is dropped.
    let _ = children.recv();
    let _ = child.wait();
}

/// Undoes what the host may have inherited: ignored signals, and descriptors that would survive `exec`.
#[expect(unsafe_code)]
fn shed_inheritance() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: it takes integers, and closes nothing before `exec`. Every kernel that can confine has it.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
    }
}
