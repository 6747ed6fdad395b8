use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use toolyard_extension_api::async_trait;
use toolyard_thread::ThreadSummary;

use super::filter::ThreadFilter;

/// Where threads are kept. [`FileStore`](crate::FileStore) is the usual one.
///
/// A store moves bytes and never looks inside them, so it needs no change when the format does.
#[async_trait]
pub trait ThreadStore: Send + Sync + 'static {
    /// Makes an empty log, when a new thread first has something to record.
    ///
    /// Fails with [`LogError::Exists`] if the id is taken.
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError>;

    /// Takes over a log, and gives all that was appended to it, joined in order. It changes nothing.
    ///
    /// Fails with [`LogError::NotFound`], or with [`LogError::InUse`] while another [`ThreadLog`] of this id lives.
    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError>;

    /// Where a person finds this log, for messages. By default, its id.
    fn location(&self, id: &str) -> String {
        id.to_owned()
    }

    /// [`Self::open`], but it may leave out all before the last line that starts with `mark`. By default it does not.
    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        let _ = mark;
        self.open(id).await.map(|(log, bytes)| (log, Tail { start: 0, bytes }))
    }

    /// Gives a log without taking it over. With a `mark`, it may leave out as much as [`Self::open_from`].
    ///
    /// By default it opens the log for a moment, and so fails while that has a writer.
    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        let _ = mark;
        self.open(id).await.map(|(_, bytes)| Tail { start: 0, bytes })
    }

    /// What was appended from byte `start` on, without taking the log over. By default it reads all of it.
    async fn read_after(&self, id: &str, start: u64) -> Result<Vec<u8>, LogError> {
        let mut bytes = self.read(id, None).await?.bytes;
        Ok(bytes.split_off(bytes.len().min(start as usize)))
    }

    /// Whether it is a server that other machines share. Each append is then a round trip, so a thread makes fewer.
    fn is_remote(&self) -> bool {
        false
    }

    /// Its password and the like, to be masked wherever a tool comes across them.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where it keeps its logs on this machine. The agent hides that folder from commands and file tools.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// The logs that are not empty, in any order. A store that keeps [summaries](ThreadLog::append_with_summary) may
    /// leave out those that `filter` does not ask for. By default it fails with [`LogError::Unsupported`].
    async fn list(&self, filter: &ThreadFilter) -> Result<Vec<StoredLog>, LogError> {
        let _ = filter;
        Err(LogError::Unsupported("list threads"))
    }

    /// Removes a log, unless it has a writer. By default it fails with [`LogError::Unsupported`].
    async fn delete(&self, id: &str) -> Result<(), LogError> {
        let _ = id;
        Err(LogError::Unsupported("delete a thread"))
    }
}

/// The end of a log, from the start of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tail {
    /// How many bytes come before it.
    pub start: u64,
    /// All the rest.
    pub bytes: Vec<u8>,
}

/// A log that a store has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredLog {
    /// Its thread's id.
    pub id: String,
    /// When it was last appended to.
    pub written: SystemTime,
    /// The one that came with its last append, if the store keeps it. Otherwise it is read from the log.
    pub summary: Option<ThreadSummary>,
}

impl StoredLog {
    /// One without a summary.
    pub fn new(id: impl Into<String>, written: SystemTime) -> Self {
        Self { id: id.into(), written, summary: None }
    }
}

#[async_trait]
impl<S: ThreadStore + ?Sized> ThreadStore for Arc<S> {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        (**self).create(id).await
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        (**self).open(id).await
    }

    fn location(&self, id: &str) -> String {
        (**self).location(id)
    }

    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        (**self).open_from(id, mark).await
    }

    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        (**self).read(id, mark).await
    }

    async fn read_after(&self, id: &str, start: u64) -> Result<Vec<u8>, LogError> {
        (**self).read_after(id, start).await
    }

    fn is_remote(&self) -> bool {
        (**self).is_remote()
    }

    fn secrets(&self) -> Vec<String> {
        (**self).secrets()
    }

    fn folder(&self) -> Option<&Path> {
        (**self).folder()
    }

    async fn list(&self, filter: &ThreadFilter) -> Result<Vec<StoredLog>, LogError> {
        (**self).list(filter).await
    }

    async fn delete(&self, id: &str) -> Result<(), LogError> {
        (**self).delete(id).await
    }
}

/// The sole right to write one thread's log, which ends when it is dropped.
///
/// One method runs at a time. The turn waits for it, even after a cancel, so a remote store needs its own time limit.
///
/// After a failed write the turn fails with `TurnError::Log`, and a call that is not on record does not start. The
/// records stay in memory, and the next turn tries again.
///
/// # What is written, and when
///
/// | What | Reaches the store | Is synced |
/// |---|---|---|
/// | The user's input | Before the turn's first plan | |
/// | Steered or posted input | At once | |
/// | A message of the model | Before its `message` event | |
/// | A call | Before its `call_started` event and its hooks. On a remote store, with its start or its question | |
/// | A call's start | Before its handler runs | First, unless its tool is read-only. Calls that are ready together share one sync |
/// | A nested call's start | Likewise, unless its tool is read-only | |
/// | An output | Just after its call ends, ahead of slower siblings | |
/// | A question; its answer | Before anyone is asked; before `answer` returns | An answer, then too |
/// | A compacted or mended history, or a new context window | Before the next request | |
/// | A `SavedState` value | Before `set` returns | |
/// | A turn's end | Before the turn gives its result | Then too |
///
/// `Thread::call` is not recorded.
#[async_trait]
pub trait ThreadLog: Send + 'static {
    /// Adds records at the end. After `Ok` they must outlive the process. After `Err` they will be offered
    /// again, and must then be there once. It fails with [`LogError::Fenced`] if another writer has taken the log over.
    async fn append(&mut self, records: &str) -> Result<(), LogError>;

    /// [`Self::append`], with the thread as it is after these records, for a store that lists from an index.
    async fn append_with_summary(&mut self, records: &str, summary: &ThreadSummary) -> Result<(), LogError> {
        let _ = summary;
        self.append(records).await
    }

    /// Makes all records outlive a power cut. It is called before a call that can change anything, after an answer, and
    /// when a turn stops. By default it does nothing.
    async fn sync(&mut self) -> Result<(), LogError> {
        Ok(())
    }

    /// Keeps the first `len` bytes, to remove a torn record. A store whose appends are atomic is never asked.
    async fn truncate(&mut self, len: u64) -> Result<(), LogError> {
        Err(LogError::Storage(format!(
            "the thread's log is torn after byte {len}, and its store cannot cut it"
        )))
    }

    /// Lets go of the log before it is dropped, where that has to be awaited. By default it does nothing.
    async fn release(&mut self) {}
}

/// Why a thread's log cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// The agent has no [`ThreadStore`] to resume from.
    #[error("no thread can be resumed, because the agent has no thread store")]
    NoStore,
    /// The store cannot keep a thread under this id.
    #[error("{0:?} is no thread id: use 1 to 128 ASCII letters, digits, `-`, `_` and `.`, with no `.` first")]
    InvalidId(String),
    /// There is no log at this location.
    #[error("there is no saved thread at `{0}`")]
    NotFound(String),
    /// A new thread has the id of the saved one at this location.
    #[error("a thread is already saved at `{0}`: resume it, or choose another id")]
    Exists(String),
    /// The log at this location has a writer.
    #[error("the thread at `{0}` is in use by another writer: close it there first")]
    InUse(String),
    /// This writer was out of reach for too long, and another has taken over the log at this location.
    #[error("another writer has taken over the thread at `{0}`: nothing more is run or written here")]
    Fenced(String),
    /// The store is down, or too slow. Nothing that it acknowledged is lost, and a later try may work.
    #[error("the thread store is unavailable: {0}")]
    Unavailable(String),
    /// The thread at this location is of another tenant than the one given, or only one of the two is of any.
    #[error("the thread at `{0}` was started for another tenant, or for none: resume it as it was started")]
    WrongTenant(String),
    /// A line is no record, and a crash does not explain it.
    #[error("the thread log `{location}` is damaged at line {line}: {reason}. It was left as it is")]
    #[non_exhaustive]
    Damaged {
        /// Where the log is.
        location: String,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// A later release wrote the log.
    #[error(
        "the thread log `{location}` has format version {version}, which is newer than this release reads \
         ({supported}): upgrade to resume it",
        supported = toolyard_thread::VERSION
    )]
    #[non_exhaustive]
    NewerVersion {
        /// Where the log is.
        location: String,
        /// Its format's version.
        version: u64,
    },
    /// A fork was to have more turns than the thread has finished.
    #[error("the thread at `{location}` has too few finished turns for that copy: {finished}")]
    #[non_exhaustive]
    TooFewTurns {
        /// Where the log is.
        location: String,
        /// How many it has.
        finished: usize,
    },
    /// The thread has been closed through another handle.
    #[error("the thread is closed: resume it")]
    Closed,
    /// The store has no method for this.
    #[error("the thread store cannot {0}")]
    Unsupported(&'static str),
    /// The disk or the database failed. The text says what was tried, where, and the cause.
    #[error("{0}")]
    Storage(String),
}

impl LogError {
    /// Fails with [`Self::InvalidId`] unless every store can keep a thread under `id`.
    pub fn check_id(id: &str) -> Result<(), Self> {
        let is_id = (1..=128).contains(&id.len())
            && !id.starts_with('.')
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if is_id { Ok(()) } else { Err(Self::InvalidId(id.into())) }
    }

    pub(crate) fn shut_down() -> Self {
        Self::Storage("the async runtime shut down while a thread log was in use".into())
    }
}
