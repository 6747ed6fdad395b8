//! The program's own process, up to its `exec`.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, c_char, c_uint};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::process::{self, Resource, Rlimit, Signal};

use super::clone::{last_errno, set_mask, signals};
use super::enclosure::Enclosure;
use crate::Program;

/// All that it needs, made beforehand, since it cannot allocate.
pub(super) struct Leader {
    path: CString,
    args: Strings,
    env: Strings,
    cwd: Option<CString>,
    stdio: [OwnedFd; 3],
    terminal: bool,
    limits: Vec<(Resource, Rlimit)>,
    enclosure: Option<Box<dyn Enclosure>>,
}

/// A list as `exec` takes it.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

// SAFETY: the pointers lead into strings that it owns and never changes.
unsafe impl Send for Strings {}

impl Strings {
    fn new(texts: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let owned = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = owned.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { _owned: owned, pointers })
    }
}

impl Leader {
    pub(super) fn new(
        program: &Program,
        stdio: [OwnedFd; 3],
        enclosure: Option<Box<dyn Enclosure>>,
    ) -> io::Result<Self> {
        let text = |text: &OsStr| CString::new(text.as_bytes());
        let args = [&program.name].into_iter().chain(&program.args).map(|arg| arg.as_bytes().to_vec());
        let env = program.env.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        // In a host that has closed a standard descriptor, one of these may have the number that another must get.
        let [stdin, stdout, stderr] =
            stdio.map(|fd| if fd.as_raw_fd() < 3 { rustix::io::fcntl_dupfd_cloexec(fd, 3) } else { Ok(fd) });
        Ok(Self {
            path: text(program.locate()?.as_os_str())?,
            args: Strings::new(args)?,
            env: Strings::new(env)?,
            cwd: program.cwd.as_deref().map(|cwd| text(cwd.as_os_str())).transpose()?,
            stdio: [stdin?, stdout?, stderr?],
            terminal: program.terminal,
            limits: program.rlimits(),
            enclosure,
        })
    }

    pub(super) fn enclosure(&self) -> Option<&dyn Enclosure> {
        self.enclosure.as_deref()
    }

    pub(super) fn exec(&self) -> rustix::io::Result<Infallible> {
        // A session of its own also keeps the host's terminal out of reach.
        process::setsid()?;
        let [stdin, stdout, stderr] = &self.stdio;
        rustix::stdio::dup2_stdin(stdin)?;
        rustix::stdio::dup2_stdout(stdout)?;
        rustix::stdio::dup2_stderr(stderr)?;
        if self.terminal {
            process::ioctl_tiocsctty(stdin)?;
        }
        self.enclosure().map_or(Ok(()), Enclosure::enter)?;
        // After the enclosure, whose mounts may lie over the folder.
        self.cwd.as_deref().map_or(Ok(()), process::chdir)?;
        self.limits.iter().try_for_each(|&(resource, limit)| process::setrlimit(resource, limit))?;
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        // SAFETY: these take integers, and strings and lists that end in null. No descriptor closes before `exec`.
        unsafe {
            libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
            (1..=libc::SIGRTMAX()).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            set_mask(&signals(&[]));
            libc::execvpe(self.path.as_ptr(), self.args.pointers.as_ptr(), self.env.pointers.as_ptr());
        }
        Err(last_errno())
    }
}
