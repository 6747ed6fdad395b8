use std::sync::Arc;
use std::time::SystemTime;

use toolyard_extension_api::async_trait;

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

    /// Every log, in any order. By default it fails with [`LogError::Unsupported`].
    async fn list(&self) -> Result<Vec<StoredLog>, LogError> {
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
pub struct StoredLog {
    /// Its thread's id.
    pub id: String,
    /// When it was last appended to.
    pub written: SystemTime,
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

    async fn list(&self) -> Result<Vec<StoredLog>, LogError> {
        (**self).list().await
    }

    async fn delete(&self, id: &str) -> Result<(), LogError> {
        (**self).delete(id).await
    }
}

/// The sole right to write one thread's log, which ends when it is dropped.
///
/// One method runs at a time. The turn waits for it, even after a cancel, so a remote store needs its own time limit.
#[async_trait]
pub trait ThreadLog: Send + 'static {
    /// Adds records at the end. After `Ok` they must outlive the process. After `Err` none may remain, since they
    /// will be offered again.
    async fn append(&mut self, records: &str) -> Result<(), LogError>;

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
    pub(crate) fn shut_down() -> Self {
        Self::Storage("the async runtime shut down while a thread log was in use".into())
    }
}
