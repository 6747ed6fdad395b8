//! A running command. Nothing is buffered here: output waits in the kernel until it is asked for.

mod group;
#[cfg(target_os = "linux")]
mod lifeline;
#[cfg(target_os = "linux")]
mod session;
mod streams;

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Mutex;
use toolyard_extension_api::{Process, ProcessEvent, async_trait};

use crate::confine::Confinement;
use group::Group;
pub(crate) use streams::Streams;

const CHUNK_BYTES: usize = 64 * 1024;
/// More than a terminal holds. Unlike a pipe, it cannot say how much is waiting.
const TERMINAL_BACKLOG_BYTES: usize = 256 * 1024;

pub(crate) struct LocalProcess {
    group: Group,
    stream: AsyncFd<OwnedFd>,
    tty: bool,
    phase: Mutex<Phase>,
    note: Option<String>,
    _scratch: Arc<TempDir>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// The shell has ended. At most `left` more bytes are read, since its children may write for ever.
    Draining {
        code: i32,
        left: usize,
    },
}

impl LocalProcess {
    pub(crate) fn start(
        mut command: Command,
        streams: Streams,
        confinement: Option<Confinement>,
        note: Option<String>,
        scratch: Arc<TempDir>,
    ) -> io::Result<Self> {
        let tty = streams.child_terminal().is_some();
        let interest = if tty { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        let stream = streams.attach(&mut command)?;
        #[expect(unsafe_code)]
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces or closes it.
        let stream = unsafe { AsyncFd::register_with_interest(stream, interest) }?;
        let group = Group::spawn(command, tty, confinement)?;
        Ok(Self { group, stream, tty, phase: Mutex::new(Phase::Running), note, _scratch: scratch })
    }

    /// What is waiting. It is empty at the end of the stream.
    fn read(&self) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match rustix::io::read(&self.stream, spare_capacity(&mut chunk)) {
            // A terminal reports its end as an error.
            Ok(_) | Err(Errno::IO) => {
                chunk.shrink_to_fit();
                Ok(chunk)
            }
            Err(errno) => Err(errno.into()),
        }
    }

    async fn output(&self) -> io::Result<Vec<u8>> {
        self.stream.async_io(Interest::READABLE, |_| self.read()).await
    }

    fn draining(&self, code: i32) -> io::Result<Phase> {
        let left = match self.tty {
            true => TERMINAL_BACKLOG_BYTES,
            false => usize::try_from(rustix::io::ioctl_fionread(&self.stream)?).unwrap_or(usize::MAX),
        };
        Ok(Phase::Draining { code, left })
    }

    /// The job that has the terminal. An interactive shell gives each job a group of its own.
    fn foreground(&self) -> Option<Pid> {
        self.tty.then(|| rustix::termios::tcgetpgrp(&self.stream).ok()).flatten()
    }
}

#[async_trait]
impl Process for LocalProcess {
    async fn next(&self) -> io::Result<ProcessEvent> {
        // Taking the lock also yields now and then, so a flood of output cannot starve a time-out.
        let mut phase = self.phase.lock().await;
        loop {
            let Phase::Draining { code, left } = &mut *phase else {
                let code = tokio::select! {
                    biased;
                    code = self.group.exited() => code?,
                    chunk = self.output() => match chunk? {
                        chunk if chunk.is_empty() => self.group.exited().await?,
                        chunk => return Ok(ProcessEvent::Output(chunk)),
                    },
                };
                *phase = self.draining(code)?;
                continue;
            };
            if *left == 0 {
                return Ok(ProcessEvent::Exited(*code));
            }
            match self.read() {
                Ok(chunk) if !chunk.is_empty() => {
                    *left = left.saturating_sub(chunk.len());
                    return Ok(ProcessEvent::Output(chunk));
                }
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => *left = 0,
            }
        }
    }

    async fn write(&self, mut input: &[u8]) -> io::Result<()> {
        let closed = |reason| io::Error::new(io::ErrorKind::BrokenPipe, reason);
        if !self.tty {
            return Err(closed("the command has no terminal, so its standard input is closed"));
        }
        while !input.is_empty() {
            let mut ready = tokio::select! {
                biased;
                _ = self.group.exited() => return Err(closed("the command has ended")),
                ready = self.stream.writable() => ready?,
            };
            // A hang-up counts as ready for ever, so trying again would spin.
            let hung_up = ready.ready().is_write_closed() || ready.ready().is_read_closed();
            match ready.try_io(|stream| Ok(rustix::io::write(stream, input)?)) {
                Ok(written) => input = &input[written?..],
                Err(_) if hung_up => return Err(closed("the command has closed its terminal")),
                Err(_) => tokio::task::yield_now().await,
            }
        }
        Ok(())
    }

    fn interrupt(&self) {
        if self.foreground().is_none_or(|job| kill_process_group(job, Signal::INT).is_err()) {
            self.group.signal(Signal::INT);
        }
    }

    fn kill(&self) {
        if let Some(job) = self.foreground() {
            let _ = kill_process_group(job, Signal::KILL);
        }
        self.group.kill();
    }

    fn confinement_note(&self) -> Option<String> {
        self.note.clone()
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        self.kill();
    }
}
