//! A thread's way to its store: records queue at once, and are written when someone flushes.

use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::record::header_line;
use super::replay::Repair;
use super::{LogError, Record, ThreadLog, ThreadStore};
use crate::lock;

pub(crate) struct Journal {
    queue: Arc<Mutex<Queue>>,
    /// Gives the writer back. It is kept here so that a write whose caller is cancelled is finished by the next one.
    writing: tokio::sync::Mutex<Writing>,
}

type Writing = futures::future::MaybeDone<BoxFuture<'static, (Writer, Result<(), LogError>)>>;

#[derive(Default)]
struct Queue {
    lines: String,
    noted_pollution: bool,
    /// A record could not be encoded, so no later one would make sense.
    broken: Option<LogError>,
}

struct Writer {
    store: Arc<dyn ThreadStore>,
    id: String,
    log: Option<Box<dyn ThreadLog>>,
    cut: Option<u64>,
    /// Goes before the first record.
    prefix: String,
    /// Stays until the store has taken it, so a full disk loses nothing while the process lives.
    unwritten: String,
    unsynced: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Store,
    Disk,
}

impl Journal {
    pub(crate) fn create(store: Arc<dyn ThreadStore>, id: &str) -> Self {
        Self::new(store, id, None, Repair { text: header_line(), ..Repair::default() })
    }

    /// The repair waits for the first flush, so merely opening a log leaves it as it is.
    pub(crate) fn new(
        store: Arc<dyn ThreadStore>,
        id: &str,
        log: Option<Box<dyn ThreadLog>>,
        Repair { cut, text: prefix, records }: Repair,
    ) -> Self {
        let writer =
            Writer { store, id: id.into(), log, cut, prefix, unwritten: String::new(), unsynced: false };
        let journal = Self { queue: Arc::default(), writing: Writing::Done((writer, Ok(()))).into() };
        records.iter().for_each(|record| journal.push(record));
        journal
    }

    pub(crate) fn push(&self, record: &Record<'_>) {
        match record.line() {
            Ok(line) => lock(&self.queue).lines.push_str(&line),
            Err(error) => {
                let error = LogError::Storage(format!("cannot encode a record of the thread log: {error}"));
                lock(&self.queue).broken = Some(error);
            }
        }
    }

    /// Records, once, that the thread holds outside content.
    pub(crate) fn note_pollution(&self) {
        let noted = mem::replace(&mut lock(&self.queue).noted_pollution, true);
        if !noted {
            self.push(&Record::MemoryPolluted);
        }
    }

    /// After `Ok`, all that was pushed outlives the process.
    pub(crate) async fn flush(&self) -> Result<(), LogError> {
        self.write(Reach::Store).await
    }

    /// After `Ok`, all that was pushed outlives a power cut.
    pub(crate) async fn sync(&self) -> Result<(), LogError> {
        self.write(Reach::Disk).await
    }

    async fn write(&self, reach: Reach) -> Result<(), LogError> {
        let mut writing = self.writing.lock().await;
        (&mut *writing).await;
        if let Writing::Done((mut writer, _)) = mem::replace(&mut *writing, Writing::Gone) {
            let queue = Arc::clone(&self.queue);
            *writing = Writing::Future(Box::pin(async move {
                let result = AssertUnwindSafe(writer.write(&queue, reach)).catch_unwind().await;
                (
                    writer,
                    result.unwrap_or_else(|_| Err(LogError::Storage("the thread store panicked".into()))),
                )
            }));
        }
        (&mut *writing).await;
        std::pin::Pin::new(&mut *writing).output_mut().map_or(Ok(()), |(_, result)| result.clone())
    }
}

impl Writer {
    async fn write(&mut self, queue: &Mutex<Queue>, reach: Reach) -> Result<(), LogError> {
        {
            let mut queue = lock(queue);
            queue.broken.clone().map_or(Ok(()), Err)?;
            self.unwritten.push_str(&mem::take(&mut queue.lines));
        }
        if !self.unwritten.is_empty() {
            self.unwritten.insert_str(0, &mem::take(&mut self.prefix));
            let log = match &mut self.log {
                Some(log) => log,
                None => self.log.insert(self.store.create(&self.id).await?),
            };
            if let Some(len) = self.cut {
                log.truncate(len).await?;
                self.cut = None;
            }
            log.append(&self.unwritten).await?;
            (self.unwritten, self.unsynced) = (String::new(), true);
        }
        if let Some(log) = self.log.as_mut().filter(|_| reach == Reach::Disk && self.unsynced) {
            log.sync().await?;
            self.unsynced = false;
        }
        Ok(())
    }
}
