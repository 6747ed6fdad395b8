//! A running command. Nothing is buffered here: output waits in the kernel until it is asked for.

mod streams;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Mutex;
use toolyard_base::lock;
use toolyard_extension_api::{Process, ProcessEvent, async_trait};
use toolyard_process::Child;

use crate::explain::CommandTrace;
use crate::places::Scratch;
pub(crate) use streams::Streams;

/// A terminal in line mode drops the rest of a longer line.
const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
const CHUNK_BYTES: usize = 64 * 1024;
/// More than a terminal holds. Unlike a pipe, it cannot say how much is waiting.
const TERMINAL_BACKLOG_BYTES: usize = 256 * 1024;

pub(crate) struct LocalProcess {
    child: Child,
    stream: AsyncFd<OwnedFd>,
    tty: bool,
    phase: Mutex<Phase>,
    /// The bytes typed since the last end of a line.
    typed: AtomicUsize,
    trace: Option<std::sync::Mutex<CommandTrace>>,
    _scratch: Option<Arc<Scratch>>,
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
    pub(crate) fn new(
        child: Child,
        Streams { host, tty, .. }: Streams,
        trace: Option<CommandTrace>,
        scratch: Option<Arc<Scratch>>,
    ) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&host, true)?;
        let interest = if tty { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        #[expect(unsafe_code)]
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces or closes it.
        let stream = unsafe { AsyncFd::register_with_interest(host, interest) }?;
        let (phase, trace) = (Mutex::new(Phase::Running), trace.map(Into::into));
        Ok(Self { child, stream, tty, phase, typed: 0.into(), trace, _scratch: scratch })
    }

    fn trace<T>(&self, work: impl FnOnce(&mut CommandTrace) -> T) -> Option<T> {
        Some(work(&mut lock(self.trace.as_ref()?)))
    }

    async fn exited(&self) -> io::Result<i32> {
        let status = self.child.exited().await?;
        Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1))
    }

    fn end(&self, code: Option<i32>) {
        self.child.kill();
        self.trace(|trace| trace.ended(code));
    }

    /// Refuses all of `input` if the terminal would cut one of its lines.
    fn check_lines(&self, input: &[u8]) -> io::Result<()> {
        let by_line =
            tcgetattr(&self.stream).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        let mut typed = self.typed.load(Relaxed);
        for byte in input {
            // Ctrl-C, Ctrl-D and Ctrl-U end a line too.
            typed = if by_line && !b"\n\r\x03\x04\x15".contains(byte) { typed + 1 } else { 0 };
            if typed > MAX_LINE_BYTES {
                let message = format!(
                    "the terminal takes at most {MAX_LINE_BYTES} bytes in a line, so nothing was typed; send shorter \
                     lines, or put the text in a file"
                );
                return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
            }
        }
        self.typed.store(typed, Relaxed);
        Ok(())
    }

    /// What is waiting. It is empty at the end of the stream.
    fn read(&self) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match rustix::io::read(&self.stream, spare_capacity(&mut chunk)) {
            // A terminal reports its end as an error.
            Ok(_) | Err(Errno::IO) => {
                chunk.shrink_to_fit();
                self.trace(|trace| trace.printed(&chunk));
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
                    code = self.exited() => code?,
                    chunk = self.output() => match chunk? {
                        chunk if chunk.is_empty() => self.exited().await?,
                        chunk => return Ok(ProcessEvent::Output(chunk)),
                    },
                };
                *phase = self.draining(code)?;
                continue;
            };
            if *left == 0 {
                self.end(Some(*code));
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
        self.check_lines(input)?;
        while !input.is_empty() {
            let mut ready = tokio::select! {
                biased;
                _ = self.exited() => return Err(closed("the command has ended")),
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
            self.child.signal(Signal::INT);
        }
    }

    fn kill(&self) {
        self.child.kill();
    }

    fn confinement_note(&self) -> Option<String> {
        self.trace(|trace| trace.note())?
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        self.end(None);
    }
}
