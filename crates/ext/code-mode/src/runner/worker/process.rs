//! A worker as its host holds it.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream as IdleStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::UnixStream;
use toolyard_process::{Child, Program, Resource, Signal};

use super::lines::{self, Lines};
use super::serve::FLAG;
use crate::engine;
use crate::message::{Order, Report};

/// For the program's own data, and what the engine keeps beside a small heap.
const BASE_BYTES: usize = 48 << 20;

/// Dropping it kills the process, and does not wait.
struct Process(Option<Child>);

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = self.0.take() {
            child.signal(Signal::KILL);
            child.release();
        }
    }
}

/// A worker that belongs to no async runtime.
pub(super) struct Idle {
    process: Process,
    socket: IdleStream,
}

impl Idle {
    /// Starts a worker for scripts whose heap may take `memory_bytes`. It blocks for a moment.
    pub(super) fn start(path: &Path, memory_bytes: usize) -> io::Result<Self> {
        let mut program = Program::new(path).args([FLAG]).args(std::env::var_os("TZ"));
        program.env.clear();
        program.cwd = Some("/".into());
        program.limits = vec![(Resource::Core, 0)];
        if cfg!(target_os = "linux") {
            // The half is for values on their way in and out, and for what the allocator wastes.
            let data = memory_bytes.saturating_add(memory_bytes / 2).saturating_add(BASE_BYTES);
            program.limits.push((Resource::Data, data as u64));
            program.limits.push((Resource::Stack, engine::STACK_BYTES as u64));
        }
        let (socket, theirs) = IdleStream::pair()?;
        socket.set_nonblocking(true)?;
        let null = File::options().write(true).open("/dev/null")?;
        let child = program.spawn([theirs.into(), null.try_clone()?.into(), null.into()])?;
        Ok(Self { process: Process(Some(child)), socket })
    }

    /// Whether it has not died while it waited.
    pub(super) fn is_alive(&self) -> bool {
        let peeked = rustix::net::recv(&self.socket, &mut [0; 1], rustix::net::RecvFlags::PEEK);
        matches!(peeked, Ok((1, _)) | Err(rustix::io::Errno::AGAIN))
    }

    pub(super) fn wake(self) -> io::Result<Busy> {
        let socket = UnixStream::from_std(self.socket)?;
        Ok(Busy { process: self.process, socket, inbox: Lines::new(), outbox: VecDeque::new() })
    }
}

pub(super) struct Busy {
    process: Process,
    socket: UnixStream,
    inbox: Lines,
    outbox: VecDeque<u8>,
}

impl Busy {
    pub(super) fn send(&mut self, order: &Order) {
        // An order has only texts and numbers, and memory takes any.
        let _ = lines::write(&mut self.outbox, order);
    }

    /// Writes while it waits to read, since the worker may itself be blocked in a write.
    pub(super) async fn next(&mut self, max_bytes: usize) -> io::Result<Report> {
        loop {
            tokio::task::consume_budget().await;
            self.flush();
            if let Some(report) = self.inbox.take()? {
                return Ok(report);
            }
            if self.inbox.len() > max_bytes {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            let writes = if self.outbox.is_empty() { Interest::READABLE } else { Interest::WRITABLE };
            self.socket.ready(Interest::READABLE | writes).await?;
            match self.inbox.fill(|chunk| self.socket.try_read(chunk)) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }

    fn flush(&mut self) {
        // A host need not ignore SIGPIPE.
        #[cfg(not(target_vendor = "apple"))]
        const FLAGS: SendFlags = SendFlags::NOSIGNAL;
        #[cfg(target_vendor = "apple")]
        const FLAGS: SendFlags = SendFlags::empty();
        while !self.outbox.is_empty() {
            let write = || Ok(rustix::net::send(&self.socket, self.outbox.as_slices().0, FLAGS)?);
            match self.socket.try_io(Interest::WRITABLE, write) {
                Ok(count) => drop(self.outbox.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                // The worker has died, which the next read will show.
                Err(_) => self.outbox.clear(),
            }
        }
        self.outbox.shrink_to(64 << 10);
    }

    /// How a worker ended whose socket has closed.
    pub(super) async fn death(&self) -> Option<ExitStatus> {
        let child = self.process.0.as_ref()?;
        child.signal(Signal::KILL);
        child.exited().await.ok()
    }

    /// `None` if a message is half sent, or the worker has said too much.
    pub(super) fn rest(self) -> Option<Idle> {
        let is_quiet = self.outbox.is_empty() && self.inbox.len() == 0;
        Some(Idle { socket: self.socket.into_std().ok().filter(|_| is_quiet)?, process: self.process })
    }
}

/// Rust aborts when it cannot allocate.
pub(super) fn ran_out_of_memory(status: ExitStatus) -> bool {
    status.signal() == Some(Signal::ABORT.as_raw())
}
