//! A thread's way to its store: lines queue at once, and are written when someone asks.

use std::mem;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone};
use toolyard_base::lock;
use toolyard_extension_api::CancellationToken;
use toolyard_thread::{ThreadSummary, header_line};

use super::lease::Lease;
use super::store::{LogError, ThreadLog, ThreadStore};

pub(crate) struct Journal {
    queue: Arc<Mutex<Queue>>,
    /// Gives the writer back. It is kept here so that a write whose caller is cancelled is finished by the next one.
    writing: tokio::sync::Mutex<Writing>,
    pub(crate) is_remote: bool,
}

type Writing = MaybeDone<BoxFuture<'static, (Writer, Result<(), LogError>)>>;

/// How far the lines so far must get.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// They outlive the process.
    Store,
    /// They outlive a power cut.
    Disk,
}

#[derive(Default)]
struct Queue {
    lines: String,
    /// The thread after these lines.
    summary: ThreadSummary,
    /// Counts the lines that are worth a write by themselves.
    due: u64,
    /// A record could not be encoded, so no later one would make sense.
    broken: Option<LogError>,
}

struct Writer {
    store: Arc<dyn ThreadStore>,
    id: String,
    log: Option<Box<dyn ThreadLog>>,
    /// Where a torn end starts.
    cut: Option<u64>,
    /// Stays until the store has taken it, so a full disk loses nothing while the process lives.
    unwritten: String,
    /// How many of the due lines have got how far.
    written: u64,
    synced: u64,
    /// Last, so that the log is free by the time this says so.
    _lease: Lease,
}

impl Journal {
    /// The log is made with the first line that is due.
    pub(crate) fn new(store: Arc<dyn ThreadStore>, id: &str, closing: CancellationToken) -> Self {
        Self::of(store, id, closing, None, None, header_line())
    }

    /// The `cut` and the `repair` wait for the first line that is due, so merely opening a log leaves it as it is.
    pub(super) fn of(
        store: Arc<dyn ThreadStore>,
        id: &str,
        closing: CancellationToken,
        log: Option<Box<dyn ThreadLog>>,
        cut: Option<u64>,
        repair: String,
    ) -> Self {
        let _lease = Lease::new(store.location(id), closing);
        let is_remote = store.is_remote();
        let writer =
            Writer { store, id: id.into(), log, cut, unwritten: repair, written: 0, synced: 0, _lease };
        Self { queue: Arc::default(), writing: MaybeDone::Done((writer, Ok(()))).into(), is_remote }
    }

    /// A line that is not `due` is written only with a later one that is.
    pub(crate) fn push(&self, line: serde_json::Result<String>, is_due: bool, summary: ThreadSummary) {
        let mut queue = lock(&self.queue);
        queue.summary = summary;
        queue.due += u64::from(is_due);
        match line {
            Ok(line) => queue.lines.push_str(&line),
            Err(error) => {
                queue.broken =
                    Some(LogError::Storage(format!("cannot encode a record of the thread log: {error}")));
            }
        }
    }

    /// Callers that wait here together share one write, and one sync.
    pub(crate) async fn write(&self, reach: Reach) -> Result<(), LogError> {
        let due = lock(&self.queue).due;
        let mut writing = self.writing.lock().await;
        if matches!(*writing, MaybeDone::Gone) {
            return Err(LogError::Closed);
        }
        (&mut *writing).await;
        if let Some((mut writer, _)) = Pin::new(&mut *writing).take_output() {
            let queue = Arc::clone(&self.queue);
            *writing = MaybeDone::Future(Box::pin(async move {
                let result = AssertUnwindSafe(writer.write(&queue, due, reach)).catch_unwind().await;
                (
                    writer,
                    result.unwrap_or_else(|_| Err(LogError::Storage("the thread store panicked".into()))),
                )
            }));
        }
        (&mut *writing).await;
        Pin::new(&mut *writing).output_mut().map_or(Ok(()), |(_, result)| result.clone())
    }

    /// Syncs, and lets go of the log even if that fails.
    pub(crate) async fn close(&self) -> Result<(), LogError> {
        let result = self.write(Reach::Disk).await;
        let mut writing = self.writing.lock().await;
        if let MaybeDone::Done((Writer { log: Some(log), .. }, _)) = &mut *writing {
            _ = AssertUnwindSafe(log.release()).catch_unwind().await;
        }
        *writing = MaybeDone::Gone;
        result.or_else(|error| if error == LogError::Closed { Ok(()) } else { Err(error) })
    }
}

impl Writer {
    async fn write(&mut self, queue: &Mutex<Queue>, due: u64, reach: Reach) -> Result<(), LogError> {
        if self.written < due {
            let (taken, mut summary) = {
                let mut queue = lock(queue);
                queue.broken.clone().map_or(Ok(()), Err)?;
                self.unwritten.push_str(&mem::take(&mut queue.lines));
                (queue.due, queue.summary.clone())
            };
            summary.id.clone_from(&self.id);
            let log = match &mut self.log {
                Some(log) => log,
                None => self.log.insert(self.store.create(&self.id).await?),
            };
            if let Some(len) = self.cut {
                log.truncate(len).await?;
                self.cut = None;
            }
            log.append_with_summary(&self.unwritten, &summary).await?;
            (self.unwritten, self.written) = (String::new(), taken);
        }
        if let Some(log) = self.log.as_mut().filter(|_| reach == Reach::Disk && self.synced < due) {
            log.sync().await?;
            self.synced = self.written;
        }
        Ok(())
    }
}
