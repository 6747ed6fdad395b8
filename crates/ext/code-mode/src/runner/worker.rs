//! An engine in a process of its own, which holds one script at a time.

#[cfg(target_os = "linux")]
mod confine;
mod lines;
mod pool;
mod process;
mod serve;

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use toolyard_extension_api::{ThreadContext, preview};

use crate::clock;
use crate::message::{End, Limits, Order, Report};
use lines::VERSION;
use pool::{Owner, Pool};
use process::Busy;

const START_PATIENCE: Duration = Duration::from_secs(30);
/// How long a worker may take to free a script's heap, if it is to run another.
const CLEAN_UP_PATIENCE: Duration = Duration::from_millis(250);
/// The longest spelling of one byte in a JSON string.
const ESCAPE_BYTES: usize = 6;
/// Room for any report that holds no data of a script's.
const SMALL_REPORT_BYTES: usize = 1 << 20;

/// Processes that run scripts, for [`CodeMode::workers`](crate::CodeMode::workers). Clones share their spare process.
///
/// A worker is killed when its cell is stopped, whatever the script is doing. It starts with no variables and no
/// descriptor of the host's. On Linux the kernel also bounds its memory, and refuses it files, sockets and processes.
///
/// ```no_run
/// use toolyard_code_mode::{CodeMode, Workers};
///
/// // The first line of `main`.
/// let code_mode = CodeMode::new().workers(Workers::of_this_program());
/// ```
///
/// # Confinement and reuse
///
/// A worker holds one cell at a time, and starts with no variables and no descriptor but its socket. It is told
/// only the host's time zone. On Linux it also ends with a killed host, and the kernel holds it to these rules:
///
/// | Subject | Rule |
/// |---|---|
/// | Memory | One and a half times the script's limit, plus 48 MiB, for all its data |
/// | System calls | Memory, clocks and its socket. It cannot open a file or a socket, or start a process. If seccomp is not available, scripts fail and say so |
///
/// No worker starts before the first script. From then on one unused spare waits for the next, for up to a minute.
/// A worker whose script completed waits a second for another script of the same thread, and never serves a
/// different one. Any other is killed. A script that finds no worker waiting takes a few milliseconds longer to
/// start.
#[derive(Clone)]
pub struct Workers(Arc<Pool>);

impl Workers {
    /// Workers that are copies of this program. None starts before a script needs it.
    ///
    /// Call it first in `main`: in a worker it serves scripts and never returns, and what comes before it runs there
    /// too. Later calls give the same workers.
    pub fn of_this_program() -> Self {
        static OWN: LazyLock<Workers> = LazyLock::new(|| {
            serve::if_asked();
            // The link still leads to this version when an upgrade has replaced the file.
            let link = cfg!(target_os = "linux").then(|| PathBuf::from("/proc/self/exe"));
            Workers(Pool::new(link.or_else(|| std::env::current_exe().ok()).unwrap_or_default()))
        });
        OWN.clone()
    }

    /// Workers that run another program, for a host that has no `main` of its own. The program must call
    /// [`Self::of_this_program`] with the same version of this crate, as the `toolyard` command does.
    ///
    /// It is an absolute path, since a worker has neither a `PATH` nor the host's working folder.
    pub fn of_program(path: impl Into<PathBuf>) -> Self {
        Self(Pool::new(path.into()))
    }

    pub(super) async fn lease(&self, thread: &ThreadContext, limits: &Limits) -> Result<Lease, String> {
        let owner = Arc::downgrade(&thread.data().get_or_default::<Owner>());
        let worker = tokio::select! {
            biased;
            worker = self.ready_worker(&owner, limits.memory_bytes) => worker,
            () = clock::until(Instant::now() + START_PATIENCE) => {
                Err(io::Error::other(format!("it gave no answer in {} seconds", START_PATIENCE.as_secs())))
            }
        };
        let worker = worker.map_err(|error| {
            format!("could not start {} as a worker for the script: {error}", self.0.program.display())
        })?;
        Ok(Lease { worker, pool: Arc::clone(&self.0), owner, limits: limits.clone() })
    }

    async fn ready_worker(&self, owner: &Weak<Owner>, memory_bytes: usize) -> io::Result<Busy> {
        let mut worker = match self.0.take(owner, memory_bytes) {
            Some((used, false)) => return used.wake(),
            Some((spare, true)) => spare.wake()?,
            None => self.0.start(memory_bytes).await?.wake()?,
        };
        let cause = match worker.next(SMALL_REPORT_BYTES).await {
            Ok(Report::Ready { version }) if version == VERSION => return Ok(worker),
            Ok(Report::Ready { version }) => format!("it has version {}, not {VERSION}", preview(&version)),
            Ok(Report::Ended(End::Failed(cause))) => cause,
            _ => {
                "it did not answer as one. Its `main` must start with `Workers::of_this_program()`".to_owned()
            }
        };
        Err(io::Error::other(cause))
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workers").field(&self.0.program).finish()
    }
}

/// A worker while one cell has it.
pub(crate) struct Lease {
    worker: Busy,
    pool: Arc<Pool>,
    owner: Weak<Owner>,
    limits: Limits,
}

impl Lease {
    pub(super) fn send(&mut self, order: &Order) {
        self.worker.send(order);
    }

    pub(super) async fn next(&mut self) -> Report {
        let Limits { memory_bytes, output_bytes, .. } = self.limits;
        let longest = memory_bytes.max(output_bytes.saturating_mul(ESCAPE_BYTES));
        let error = match self.worker.next(longest.saturating_add(SMALL_REPORT_BYTES)).await {
            Ok(report) => return report,
            Err(error) => error,
        };
        Report::Ended(match error.kind() {
            ErrorKind::OutOfMemory => self.limits.too_much_data(),
            ErrorKind::InvalidData => {
                End::Failed(format!("the script's process sent a bad message: {error}"))
            }
            _ => match self.worker.death().await {
                Some(status) if process::ran_out_of_memory(status) => self.limits.out_of_memory(),
                Some(status) => End::Failed(format!("the script's process ended unexpectedly ({status})")),
                None => End::Failed(format!("the script's process was lost: {error}")),
            },
        })
    }

    /// Kills the worker, unless its script ended cleanly and it is soon ready for another.
    pub(super) async fn close(self, is_clean: bool) {
        let Self { worker, pool, owner, limits } = self;
        let reusable = is_clean.then_some(worker);
        if let Some(mut worker) = reusable {
            let is_ready = tokio::select! {
                biased;
                report = worker.next(SMALL_REPORT_BYTES) => matches!(report, Ok(Report::Ready { .. })),
                () = clock::until(Instant::now() + CLEAN_UP_PATIENCE) => false,
            };
            if let Some(worker) = worker.rest().filter(|_| is_ready) {
                pool.keep(worker, Some(owner), limits.memory_bytes);
            }
        }
        pool.restock(limits.memory_bytes).await;
    }
}
