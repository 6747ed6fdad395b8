use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};

use crate::terminal::page::Page;

/// Lets the transcript show the calls that lead to a question before the question holds it back.
const SETTLE: Duration = Duration::from_millis(50);

/// Held for the whole of a question.
static OPEN_QUESTION: Mutex<()> = Mutex::const_new(());

/// Blocks until no question is open. Print while holding the result, so that nothing pushes a question out of sight.
pub(in crate::terminal) fn between_questions() -> impl Sized {
    OPEN_QUESTION.blocking_lock()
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
        let (input, output) = (open_input().ok()?, if cfg!(windows) { "CONOUT$" } else { "/dev/tty" });
        // A read that blocks would outlive its question, and take the next line from whoever asks for that.
        #[cfg(unix)]
        rustix::io::ioctl_fionbio(&input, true).ok()?;
        Some(Self { input, output: File::options().write(true).open(output).ok()? })
    }

    pub(super) async fn dialogue(&self) -> Dialogue<'_> {
        tokio::time::sleep(SETTLE).await;
        Dialogue { console: self, _others_wait: OPEN_QUESTION.lock().await }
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

#[cfg(unix)]
fn open_input() -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    use rustix::termios::ttyname;

    // macOS can wait for a terminal only under its own name.
    if cfg!(target_os = "macos") {
        let name = ttyname(io::stdin(), Vec::new()).or_else(|_| ttyname(io::stderr(), Vec::new()))?;
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
        return Ok(rustix::fs::open(name, flags, Mode::empty())?.into());
    }
    File::open("/dev/tty")
}

#[cfg(not(unix))]
fn open_input() -> io::Result<File> {
    File::open("CONIN$")
}

#[cfg(unix)]
async fn readable(input: &File) -> io::Result<()> {
    use tokio::io::{Interest, unix::AsyncFd};

    let input = input.try_clone()?;
    #[expect(unsafe_code)]
    // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces or closes it.
    let watched = unsafe { AsyncFd::register_with_interest(input, Interest::READABLE) }?;
    watched.readable().await.map(drop)
}

/// Here a read blocks by itself.
#[cfg(not(unix))]
async fn readable(_: &File) -> io::Result<()> {
    Ok(())
}

/// The sole use of the terminal.
pub(super) struct Dialogue<'a> {
    console: &'a Console,
    _others_wait: MutexGuard<'static, ()>,
}

impl Dialogue<'_> {
    /// Shows `text` and reads a line. The end of input is an error.
    pub(super) async fn ask(&mut self, text: &str) -> io::Result<String> {
        // What was typed before a question was shown is no answer to it.
        #[cfg(unix)]
        rustix::termios::tcflush(&self.console.input, rustix::termios::QueueSelector::IFlush)?;
        (&self.console.output).write_all(text.as_bytes())?;

        let (mut line, mut byte) = (Vec::new(), [0]);
        while !line.ends_with(b"\n") {
            match (&self.console.input).read(&mut byte) {
                Ok(0) => {
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the user closed the input"));
                }
                Ok(_) => line.extend(byte),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    readable(&self.console.input).await?
                }
                Err(error) => return Err(error),
            }
        }
        Ok(String::from_utf8_lossy(&line).trim().to_owned())
    }
}

impl Drop for Dialogue<'_> {
    fn drop(&mut self) {
        // Ends the line that Ctrl-C or Ctrl-D left open, or sets the answer off from the transcript.
        let _ = (&self.console.output).write_all(b"\n");
    }
}
