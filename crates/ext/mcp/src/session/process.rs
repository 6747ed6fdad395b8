//! A server's process group, which cannot outlive the host.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process_group, waitid};
use tokio::sync::watch;

use super::lock;

/// From `asm-generic/fcntl.h`; the `libc` crate lacks it on most targets.
const F_SETSIG: libc::c_int = 10;

pub(super) struct Group {
    id: Pid,
    /// Unreaped until the group is killed, so that its id cannot pass to another process.
    leader: Mutex<Option<Child>>,
    exited: watch::Sender<bool>,
    /// Both ends of an idle pipe. Each has the kernel kill the group when the other closes, as it does when the
    /// host dies, even by SIGKILL.
    _lifeline: [OwnedFd; 2],
}

impl Group {
    /// Also returns the child's stdin, stdout and stderr.
    #[expect(unsafe_code)]
    pub(super) fn spawn(mut command: Command) -> io::Result<(Arc<Self>, [OwnedFd; 3])> {
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
        let (reader, writer) = io::pipe()?;
        let ends = [reader.as_raw_fd(), writer.as_raw_fd()];
        let arm = move || {
            // A session, not only a group: the server must not reach the host's terminal.
            rustix::process::setsid()?;
            let group = -getpid().as_raw_pid();
            // Only Linux lets a descriptor choose its signal.
            for end in ends.into_iter().filter(|_| cfg!(target_os = "linux")) {
                for (action, value) in
                    [(libc::F_SETOWN, group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)]
                {
                    // SAFETY: the descriptor is open until `exec`, and each of these actions takes an integer.
                    if unsafe { libc::fcntl(end, action, value) } == -1 {
                        return Err(io::Error::last_os_error());
                    }
                }
            }
            Ok(())
        };
        // SAFETY: `arm` only makes system calls; it neither allocates nor locks.
        let child = unsafe { command.pre_exec(arm) }.spawn()?;
        let (id, exited) = (Pid::from_child(&child), watch::Sender::new(false));
        let announce = exited.clone();
        let leader = Mutex::new(Some(child));
        let group = Arc::new(Self { id, leader, exited, _lifeline: [reader.into(), writer.into()] });
        std::thread::Builder::new().name("mcp-wait".into()).spawn(move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(id), options));
            announce.send_replace(true);
        })?;
        Ok((group, [stdin.1.into(), stdout.0.into(), stderr.0.into()]))
    }

    pub(super) async fn exited(&self) {
        let _ = self.exited.subscribe().wait_for(|exited| *exited).await;
    }

    pub(super) fn terminate(&self) {
        if let Some(_unreaped) = &*lock(&self.leader) {
            let _ = kill_process_group(self.id, Signal::TERM);
        }
    }

    /// Kills the group and reaps its leader. Only the first call gets the status.
    pub(super) fn kill(&self) -> Option<ExitStatus> {
        let mut slot = lock(&self.leader);
        let mut leader = slot.take()?;
        match kill_process_group(self.id, Signal::KILL) {
            Ok(()) => leader.wait().ok(),
            Err(_) => leader.try_wait().ok().flatten(),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
