use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, oneshot};

use crate::terminal::page::Page;

/// Lets the transcript show the calls that lead to a question before the question holds it back.
const SETTLE: Duration = Duration::from_millis(50);

/// A read cannot be cancelled, so one that an abandoned question started waits here for the next.
type PendingLine = Option<oneshot::Receiver<io::Result<String>>>;

/// Held for the whole of a question.
static FLOOR: Mutex<PendingLine> = Mutex::const_new(None);

/// Blocks until no question is open. Print while holding the result, so that nothing pushes a question out of sight.
pub(in crate::terminal) fn floor() -> impl Sized {
    FLOOR.blocking_lock()
}

/// The terminal itself, since standard input may have carried the prompt.
pub(super) struct Console {
    input: File,
    output: File,
}

impl Console {
    pub(super) fn open() -> Option<Self> {
        // A job with both redirected is unattended, even if it was started from a terminal.
        if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
            return None;
        }
        let (input, output) = if cfg!(windows) { ("CONIN$", "CONOUT$") } else { ("/dev/tty", "/dev/tty") };
        Some(Self { input: File::open(input).ok()?, output: File::options().write(true).open(output).ok()? })
    }

    pub(super) async fn dialogue(&self) -> Dialogue<'_> {
        tokio::time::sleep(SETTLE).await;
        Dialogue { console: self, pending: FLOOR.lock().await }
    }

    pub(super) fn page(&self) -> Page {
        #[cfg(unix)]
        if let Ok(size) = rustix::termios::tcgetwinsize(&self.output)
            && size.ws_col > 0
            && size.ws_row > 0
        {
            return Page::new(size.ws_col.into(), size.ws_row.into());
        }
        Page::new(80, 24)
    }
}

/// The sole use of the terminal.
pub(super) struct Dialogue<'a> {
    console: &'a Console,
    pending: MutexGuard<'static, PendingLine>,
}

impl Dialogue<'_> {
    /// Shows `text` and reads a line. The end of input is an error.
    pub(super) async fn ask(&mut self, text: &str) -> io::Result<String> {
        // What was typed before a question was shown is no answer to it.
        #[cfg(unix)]
        rustix::termios::tcflush(&self.console.input, rustix::termios::QueueSelector::IFlush)?;
        self.pending.take_if(|line| !line.is_empty());
        (&self.console.output).write_all(text.as_bytes())?;

        let line = match &mut *self.pending {
            Some(line) => line,
            none => none.insert(read_line(self.console.input.try_clone()?)?),
        };
        let line = line.await;
        *self.pending = None;
        let line = line.map_err(io::Error::other)??;
        if !line.ends_with('\n') {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the user closed the input"));
        }
        Ok(line.trim().to_owned())
    }
}

impl Drop for Dialogue<'_> {
    fn drop(&mut self) {
        // Ends the line that Ctrl-C or Ctrl-D left open, or sets the answer off from the transcript.
        let _ = (&self.console.output).write_all(b"\n");
    }
}

/// On a thread of its own, which unlike the runtime's does not delay the exit.
fn read_line(input: File) -> io::Result<oneshot::Receiver<io::Result<String>>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let mut line = String::new();
        let _ = sender.send(BufReader::new(input).read_line(&mut line).map(|_| line));
    })?;
    Ok(receiver)
}
