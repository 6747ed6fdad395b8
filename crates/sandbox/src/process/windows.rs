//! A running command on Windows, where it has a pipe and never a terminal.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;
use tokio::time::timeout;
use toolyard_extension_api::{Process, ProcessEvent, async_trait};
use toolyard_process::pipe::{self, Receiver, Stream};
use toolyard_process::{Child, Signal, is_posix_shell};

use crate::confine::Terminals;
use crate::explain::CommandTrace;
use crate::places::Scratch;

const CHUNK_BYTES: usize = 64 * 1024;
/// How long the end of the output may take once the command's processes are gone. Another may have been given the pipe.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

pub(crate) struct Streams(PipeReader, PipeWriter);

impl Streams {
    /// One pipe for both standard output and error, so that they keep their order.
    pub(crate) fn pipe() -> io::Result<Self> {
        io::pipe().map(|(host, child)| Self(host, child))
    }

    pub(crate) fn terminal(_: Option<Terminals<'_>>) -> io::Result<Self> {
        Err(io::Error::new(
            ErrorKind::Unsupported,
            "a command has no terminal on Windows; run it without `tty`",
        ))
    }

    /// The command's standard input, output and error.
    pub(crate) fn stdio(&self) -> io::Result<[Stream; 3]> {
        Ok([File::open("NUL")?.into(), self.1.try_clone()?.into(), self.1.try_clone()?.into()])
    }
}

pub(crate) struct LocalProcess {
    child: Child,
    output: Mutex<Receiver>,
    /// For a model that may have written POSIX syntax.
    note: Option<String>,
    has_failed: AtomicBool,
    _scratch: Option<Arc<Scratch>>,
}

impl LocalProcess {
    /// No command is confined here, so none has a trace.
    pub(crate) fn new(
        child: Child,
        Streams(host, _): Streams,
        _: Option<CommandTrace>,
        scratch: Option<Arc<Scratch>>,
    ) -> io::Result<Self> {
        let output = Mutex::new(pipe::receiver(host)?);
        Ok(Self { child, output, note: None, has_failed: false.into(), _scratch: scratch })
    }

    pub(crate) fn run_by(self, shell: &Path) -> Self {
        let name = shell.file_stem().filter(|_| !is_posix_shell(shell));
        Self {
            note: name.map(|name| format!("This is Windows, and the shell is {}, not bash.", name.display())),
            ..self
        }
    }
}

#[async_trait]
impl Process for LocalProcess {
    async fn next(&self) -> io::Result<ProcessEvent> {
        let (mut output, mut chunk) = (self.output.lock().await, vec![0; CHUNK_BYTES]);
        let count = tokio::select! {
            biased;
            _ = self.child.exited() => {
                // Its children may write for ever.
                self.child.kill();
                timeout(LAST_OUTPUT, output.read(&mut chunk)).await.unwrap_or(Ok(0))?
            }
            count = output.read(&mut chunk) => count?,
        };
        if count > 0 {
            return Ok(ProcessEvent::Output(chunk[..count].to_vec()));
        }
        let status = self.child.exited().await?;
        self.child.kill();
        self.has_failed.store(!status.success(), Relaxed);
        Ok(ProcessEvent::Exited(status.code().unwrap_or(-1)))
    }

    async fn write(&self, _: &[u8]) -> io::Result<()> {
        Err(io::Error::new(
            ErrorKind::BrokenPipe,
            "the command has no terminal, so its standard input is closed",
        ))
    }

    fn interrupt(&self) {
        self.child.signal(Signal::INT);
    }

    fn kill(&self) {
        self.child.kill();
    }

    fn confinement_note(&self) -> Option<String> {
        self.note.clone().filter(|_| self.has_failed.load(Relaxed))
    }
}
