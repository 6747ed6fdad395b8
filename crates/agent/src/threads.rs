//! Threads as data.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use toolyard_extension_api::{CancellationToken, History, OpenQuestion};
use toolyard_thread::{
    Damage, SUMMARY_MARK, ThreadStatus, ThreadSummary, Transcript, fork, replay, summary_of,
};

use crate::ledger::Ledger;
use crate::log::{
    Journal, LogError, StoredLog, ThreadFilter, ThreadStore, damaged, read_state, wait_if_closing,
};
use crate::sync::unblock;
use crate::tenant::tenant_id;

/// The threads of a store. Reading takes no thread over, so it works on one that runs, in any process.
///
/// The status `unfinished` means running or killed: a log cannot tell which. A log of format 1 has no folder until
/// it is resumed.
///
/// ```
/// # use toolyard_agent::{FileStore, Threads};
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let threads = Threads::new(FileStore::new("threads"));
/// for thread in threads.list().await? {
///     println!("{} {} {}", thread.id, thread.status, thread.first_prompt);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Threads(pub(crate) Arc<dyn ThreadStore>);

impl Threads {
    /// Those of `store`. It needs no model.
    pub fn new(store: impl ThreadStore) -> Self {
        Self(Arc::new(store))
    }

    /// Every thread, children too, with the one that was written last first. One that cannot be read says so in its status.
    pub async fn list(&self) -> Result<Vec<ThreadSummary>, LogError> {
        self.find(&ThreadFilter::default()).await
    }

    /// Those of [`Self::list`] that `filter` asks for. A store with an index reads no other.
    pub async fn find(&self, filter: &ThreadFilter) -> Result<Vec<ThreadSummary>, LogError> {
        let (mut logs, mut found) = (self.0.list(filter).await?, Vec::new());
        logs.sort_unstable_by(|a, b| (b.written, &b.id).cmp(&(a.written, &a.id)));
        for log in logs {
            if filter.limit == Some(found.len()) {
                break;
            }
            found.extend(self.listed(log).await.filter(|thread| filter.admits(thread)));
        }
        Ok(found)
    }

    /// The thread of this folder that was written last, children aside.
    pub async fn last_in(&self, folder: &Path) -> Result<Option<ThreadSummary>, LogError> {
        Ok(self.find(&ThreadFilter::roots().with_folder(folder).with_limit(1)).await?.pop())
    }

    /// Where they are kept.
    pub fn store(&self) -> &dyn ThreadStore {
        &*self.0
    }

    /// What a list shows of one thread.
    pub async fn summary(&self, id: &str) -> Result<ThreadSummary, LogError> {
        match summary_of(&self.0.read(id, Some(SUMMARY_MARK)).await?.bytes) {
            Some(summary) => Ok(named(summary, id)),
            None => Ok(read_state(&*self.0, id).await?.summary(id)),
        }
    }

    /// What waits for an answer in a thread and its children.
    pub async fn questions(&self, id: &str) -> Result<Vec<OpenQuestion>, LogError> {
        Ok(read_state(&*self.0, id).await?.questions())
    }

    /// The id of a thread's [tenant](crate::ThreadOptions::tenant). The other methods serve all tenants alike.
    pub async fn tenant(&self, id: &str) -> Result<Option<String>, LogError> {
        tenant_id(&read_state(&*self.0, id).await?, &self.0.location(id))
    }

    /// The conversation as the model has it. See [`Thread::history`](crate::Thread::history).
    pub async fn history(&self, id: &str) -> Result<History, LogError> {
        Ok(read_state(&*self.0, id).await?.history())
    }

    /// All that was said and done, for a person. It reads the whole log.
    pub async fn transcript(&self, id: &str) -> Result<Transcript, LogError> {
        self.read_whole(id, Transcript::of).await
    }

    /// Copies the first `turns` finished turns of a thread, or all, into a new one, and gives its id.
    ///
    /// The copy has the folder, the restrictions and the saved state, and no grant, child or open question.
    pub async fn fork(&self, id: &str, turns: Option<usize>) -> Result<String, LogError> {
        let copy = self.read_whole(id, move |id, log| fork(id, log, turns.unwrap_or(usize::MAX))).await?;
        if turns.map_or(copy.turns == 0, |wanted| copy.turns < wanted) {
            return Err(LogError::TooFewTurns { location: self.0.location(id), finished: copy.turns });
        }
        let id = uuid::Uuid::now_v7().to_string();
        let ledger = Ledger::new(Some(Journal::new(Arc::clone(&self.0), &id, CancellationToken::new())));
        copy.records.into_iter().for_each(|record| ledger.note(record));
        ledger.summarize(&id);
        ledger.close().await.map(|()| id)
    }

    /// Copies a whole thread from another store under its own id, as it stands. Its children are threads of their own.
    ///
    /// Fails with [`LogError::Exists`] if the id is taken here, and with [`LogError::InUse`] while it is open there.
    pub async fn import(&self, from: &Self, id: &str) -> Result<(), LogError> {
        let (_owned, mut bytes) = from.0.open(id).await?;
        let replayed = replay(&bytes).map_err(|damage| damaged(&from.0.location(id), damage))?;
        bytes.truncate(replayed.torn_at.unwrap_or(bytes.len()));
        let mut log = match self.0.create(id).await {
            // An import that was cut short leaves an empty log.
            Err(LogError::Exists(_)) if self.0.read(id, Some(SUMMARY_MARK)).await?.bytes.is_empty() => {
                let (log, bytes) = self.0.open(id).await?;
                bytes.is_empty().then_some(log).ok_or_else(|| LogError::Exists(self.0.location(id)))?
            }
            made => made?,
        };
        let records = String::from_utf8_lossy(&bytes) + &*replayed.repair;
        log.append_with_summary(&records, &replayed.state.summary(id)).await?;
        log.sync().await?;
        log.release().await;
        Ok(())
    }

    /// Deletes a thread with its children. Fails with [`LogError::InUse`] while one of them is open anywhere.
    pub async fn delete(&self, id: &str) -> Result<(), LogError> {
        wait_if_closing(&self.0.location(id)).await;
        let owned = self.0.open_from(id, SUMMARY_MARK).await?;
        let family = match self.family(id).await {
            Err(LogError::Unsupported(_)) => Vec::new(),
            family => family?,
        };
        // The youngest first, so that after a failure the rest can still be found.
        for child in family.iter().skip(1).rev() {
            wait_if_closing(&self.0.location(child)).await;
            self.0.delete(child).await?;
        }
        drop(owned);
        self.0.delete(id).await
    }

    /// A thread and its descendants, each after its parent.
    async fn family(&self, id: &str) -> Result<Vec<String>, LogError> {
        // Without an index, one list of all is cheaper than one for each member.
        let all = if self.0.is_remote() { None } else { Some(self.list().await?) };
        let (mut family, mut searched) = (vec![id.to_owned()], 0);
        while let Some(filter) = family.get(searched).map(ThreadFilter::children_of) {
            let children = match &all {
                Some(all) => all.iter().filter(|thread| filter.admits(thread)).cloned().collect(),
                None => self.find(&filter).await?,
            };
            family.extend(children.into_iter().map(|child| child.id).filter(|child| child != id));
            searched += 1;
        }
        Ok(family)
    }

    /// `None` if it has been deleted meanwhile.
    async fn listed(&self, log: StoredLog) -> Option<ThreadSummary> {
        let summary = match log.summary {
            Some(kept) => Ok(named(kept, &log.id)),
            None => self.summary(&log.id).await,
        };
        let mut summary = match summary {
            Ok(summary) => summary,
            Err(LogError::NotFound(_)) => return None,
            Err(_) => {
                // Its last summary still says whose it is, so that `last_in` does not pass over it in silence.
                let tail =
                    self.0.read(&log.id, Some(SUMMARY_MARK)).await.map(|tail| tail.bytes).unwrap_or_default();
                let known = tail.split(|byte| *byte == b'\n').next().and_then(summary_of);
                let mut summary = named(known.unwrap_or_default(), &log.id);
                summary.status = ThreadStatus::Unreadable;
                summary
            }
        };
        summary.updated_at = log.written.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        Some(summary)
    }

    async fn read_whole<T: Send + 'static>(
        &self,
        id: &str,
        read: impl FnOnce(&str, &[u8]) -> Result<T, Damage> + Send + 'static,
    ) -> Result<T, LogError> {
        let (log, owned_id) = (self.0.read(id, None).await?.bytes, id.to_owned());
        let result = unblock(move || read(&owned_id, &log)).await.ok_or_else(LogError::shut_down)?;
        result.map_err(|damage| damaged(&self.0.location(id), damage))
    }
}

/// A log may have been copied under another name.
fn named(mut summary: ThreadSummary, id: &str) -> ThreadSummary {
    id.clone_into(&mut summary.id);
    summary
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Threads").finish_non_exhaustive()
    }
}
