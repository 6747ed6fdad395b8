//! The life of a worker process: one script after another, over the socket that is its standard input.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::lines::{self, Lines, VERSION};
use crate::engine::{self, Port};
use crate::message::{Order, Report};

/// A worker's first argument. The host's `TZ` follows, if it has one.
pub(super) const FLAG: &str = "--toolyard-script-worker";

/// Returns only if this process was not started as a worker.
pub(super) fn if_asked() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == FLAG) {
        let failed = serve(args.next()).is_err();
        std::process::exit(failed.into());
    }
}

fn serve(zone: Option<OsString>) -> io::Result<()> {
    let port = Rc::new(SocketPort { lines: RefCell::new(Lines::new()), is_cut: Cell::new(false) });
    load_time_zone(zone);
    #[cfg(target_os = "linux")]
    if let Err(error) = super::confine::enter() {
        let cause = format!("it could not be confined with seccomp: {error}");
        port.send(Report::Ended(crate::message::End::Failed(cause)));
        return Err(error);
    }
    port.send(Report::Ready { version: VERSION.to_owned() });
    while !port.is_cut() {
        // Anything else was meant for the script before.
        if let Some(Order::Start { source, limits }) = port.receive(None) {
            engine::run(&source, limits, Rc::clone(&port) as Rc<dyn Port>);
            port.send(Report::Ready { version: VERSION.to_owned() });
        }
    }
    Ok(())
}

/// `Date` needs the zone's file, which cannot be opened later.
#[expect(unsafe_code)]
fn load_time_zone(zone: Option<OsString>) {
    unsafe extern "C" {
        fn tzset();
    }
    // SAFETY: a worker takes over at the start of `main`, when no other thread uses the environment.
    unsafe {
        zone.inspect(|zone| std::env::set_var("TZ", zone));
        tzset();
    }
}

struct SocketPort {
    lines: RefCell<Lines>,
    is_cut: Cell<bool>,
}

const SOCKET: BorrowedFd<'static> = rustix::stdio::stdin();

struct Socket;

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(SOCKET, bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SocketPort {
    fn read(&self, patience: Option<Duration>) -> io::Result<Option<Order>> {
        let deadline = patience.map(|patience| Instant::now() + patience);
        let mut lines = self.lines.borrow_mut();
        loop {
            if let Some(order) = lines.take()? {
                return Ok(Some(order));
            }
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            let left = left.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
            // Also with no deadline: a blocked `read` would be woken each time the host reads.
            match poll(&mut [PollFd::new(&SOCKET, PollFlags::IN)], left.as_ref()) {
                Ok(0) => return Ok(None),
                Ok(_) => lines.fill(|chunk| Ok(rustix::io::read(SOCKET, chunk)?))?,
                Err(rustix::io::Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }
}

impl Port for SocketPort {
    fn send(&self, report: Report) {
        let mut out = BufWriter::new(Socket);
        if lines::write(&mut out, &report).and_then(|()| out.flush()).is_err() {
            self.is_cut.set(true);
        }
    }

    fn receive(&self, patience: Option<Duration>) -> Option<Order> {
        self.read(patience).inspect_err(|_| self.is_cut.set(true)).ok().flatten()
    }

    fn is_cut(&self) -> bool {
        self.is_cut.get()
    }
}
