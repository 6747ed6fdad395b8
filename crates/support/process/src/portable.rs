//! A process group and a thread that waits for its leader.

mod tether;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Pid;
use tokio::sync::watch;

pub(crate) use self::tether::Tether;
use crate::{Child, Program};

#[expect(unsafe_code)]
pub(crate) fn spawn(program: &Program, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Child> {
    let mut command = Command::new(program.locate()?);
    command.args(&program.args).env_clear().envs(&program.env).stdin(stdin).stdout(stdout).stderr(stderr);
    if let Some(cwd) = &program.cwd {
        command.current_dir(cwd);
    }
    let (terminal, limits) = (program.terminal, program.rlimits());
    let prepare = move || {
        rustix::process::setsid()?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(limits.iter().try_for_each(|&(resource, limit)| rustix::process::setrlimit(resource, limit))?)
    };
    // SAFETY: between fork and exec, `prepare` only makes system calls.
    let mut leader = unsafe { command.pre_exec(prepare) }.spawn()?;
    let (report, status) = watch::channel(None);
    let child =
        Child { id: leader.id(), status, tether: Tether(Pid::from_child(&leader)), is_released: false };
    std::thread::Builder::new().spawn(move || report.send_replace(leader.wait().ok()))?;
    Ok(child)
}
