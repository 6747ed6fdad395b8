//! A thread's state and its log, which change together.

use std::sync::Mutex;

use tokio::sync::Notify;
use toolyard_base::lock;
use toolyard_thread::{Growth, Record, Spend, ThreadState, checkpoint_line, record_line, summary_line};

use crate::log::{Journal, Loaded, LogError, Reach};

/// Anyone may commit a record at any time: the driver, a call's task, a tool that saves a value, or the host.
pub(crate) struct Ledger {
    contents: Mutex<Contents>,
    journal: Option<Journal>,
    changed: Notify,
}

#[derive(Default)]
struct Contents {
    state: ThreadState,
    growth: Growth,
}

impl Ledger {
    pub(crate) fn new(journal: Option<Journal>) -> Self {
        Self { contents: Mutex::default(), journal, changed: Notify::new() }
    }

    pub(crate) fn resumed(Loaded { state, journal, growth, .. }: Loaded) -> Self {
        let mut contents = Contents { state, growth };
        contents.checkpoint_if_worthwhile(&journal);
        Self { contents: Mutex::new(contents), journal: Some(journal), changed: Notify::new() }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&ThreadState) -> T) -> T {
        read(&lock(&self.contents).state)
    }

    /// Applies and queues the records that `decide` gives, with nothing in between. Gives what they charge the turn.
    pub(crate) fn commit<E>(
        &self,
        decide: impl FnOnce(&ThreadState) -> Result<Vec<Record>, E>,
    ) -> Result<Spend, E> {
        let (mut contents, mut spend) = (lock(&self.contents), Spend::default());
        for record in decide(&contents.state)? {
            spend += contents.state.charge(&record).unwrap_or_default();
            contents.enter(record, self.journal.as_ref(), true);
        }
        drop(contents);
        self.wake();
        Ok(spend)
    }

    /// Applies a record that is not worth a write of its own, so that a thread which does nothing writes nothing.
    pub(crate) fn note(&self, record: Record) {
        lock(&self.contents).enter(record, self.journal.as_ref(), false);
    }

    /// Ends the log with what a list shows of the thread `id`.
    pub(crate) fn summarize(&self, id: &str) {
        let contents = lock(&self.contents);
        if let Some(journal) = &self.journal {
            let summary = contents.state.summary(id);
            journal.push(summary_line(&summary), true, summary);
        }
    }

    /// Waits until `find` gives something. It looks again after each commit, and after [`Self::wake`].
    pub(crate) async fn until<T>(&self, mut find: impl FnMut() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = find() {
                return found;
            }
            changed.await;
        }
    }

    pub(crate) fn wake(&self) {
        self.changed.notify_waiters();
    }

    pub(crate) fn has_log(&self) -> bool {
        self.journal.is_some()
    }

    /// Whether each write is a round trip.
    pub(crate) fn is_remote(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.is_remote)
    }

    /// After a failure the records stay queued, and the next write meets it again.
    pub(crate) async fn write(&self, reach: Reach) -> Result<(), LogError> {
        let Some(journal) = &self.journal else { return Ok(()) };
        journal.write(reach).await
    }

    pub(crate) async fn close(&self) -> Result<(), LogError> {
        let Some(journal) = &self.journal else { return Ok(()) };
        journal.close().await
    }
}

impl Contents {
    fn enter(&mut self, record: Record, journal: Option<&Journal>, is_due: bool) {
        let Some(journal) = journal else { return self.state.apply(record) };
        let line = record_line(&record);
        self.growth.add(&record, line.as_ref().map_or(0, String::len));
        let is_pause = matches!(record, Record::History { .. } | Record::TurnEnded { .. });
        self.state.apply(record);
        journal.push(line, is_due, self.state.summary(""));
        if is_pause {
            self.checkpoint_if_worthwhile(journal);
        }
    }

    fn checkpoint_if_worthwhile(&mut self, journal: &Journal) {
        if self.growth.wants_checkpoint() {
            let line = checkpoint_line(&self.state);
            self.growth = Growth::after_checkpoint(line.as_ref().map_or(0, String::len));
            journal.push(line, false, self.state.summary(""));
        }
    }
}
