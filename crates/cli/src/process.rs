//! What this process asks of the system for itself. The programs that it starts inherit none of it.

use std::io;

use rustix::process::Signal;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) fn prepare(runtime: &Runtime) -> io::Result<()> {
    // Or any program of this user's could read the keys in `/proc/PID/environ`, and in memory.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    toolyard_process::raise_open_file_limit();
    // The handler stays, so a write past `ulimit -f` fails like any other, and does not kill the process.
    let _inside = runtime.enter();
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}
