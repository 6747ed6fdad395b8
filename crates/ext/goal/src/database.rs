//! The SQLite file: made by the first write, checked in every transaction, and used off the async threads.
//!
//! It keeps a write-ahead log, and reads have a connection of their own, so that no read waits for a write.

use std::collections::HashMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::goal::GoalId;
use crate::store::{self, Charge};
use crate::{GoalError, private};

/// `TYGL`. With the version, it tells our files from other programs'.
const APPLICATION_ID: i32 = 0x5459_474C;
const VERSION: i32 = 1;
/// How long to wait for another process's transaction.
const LOCK_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct Database {
    /// `None` in memory.
    path: Option<PathBuf>,
    reader: Mutex<Option<Connection>>,
    writer: Mutex<Option<Connection>>,
    /// Writers queue here, where waiting holds no thread.
    queue: tokio::sync::Mutex<()>,
    /// The charges that the next write takes along. One that fails leaves them here.
    owed: Mutex<HashMap<GoalId, Charge>>,
}

/// What a write has to outlast.
#[derive(Clone, Copy)]
pub(crate) enum Outlasts {
    /// The end of this process, which takes no sync.
    Process,
    PowerLoss,
}

/// A [`GoalError`] that does not know its path yet.
enum Fault {
    Newer(i32),
    Foreign,
    Sqlite(rusqlite::Error),
    System(Box<dyn Error + Send + Sync>),
}

impl Database {
    pub(crate) fn in_memory() -> Self {
        Self::default()
    }

    pub(crate) fn open(path: &Path) -> Result<Self, GoalError> {
        // Absolute, because the file may be made much later, and so that SQLite sees no `:memory:` or URI in it.
        let absolute = std::path::absolute(path);
        let path =
            absolute.map_err(|error| GoalError::Unavailable { path: path.into(), cause: error.into() })?;
        let mut database = Self::default();
        database.path = Some(path);
        // Start-up does not wait for a lock: the next transaction makes the same checks.
        match database.read_now(Duration::ZERO, |db| db.prepare("SELECT id FROM goals").map(|_| Some(()))) {
            Err(Fault::Sqlite(error)) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                Ok(database)
            }
            Err(fault) => Err(database.explain(fault)),
            Ok(_) => Ok(database),
        }
    }

    /// Runs a query. Gives `None` if nothing has ever been written.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        query: impl FnOnce(&Connection) -> rusqlite::Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>, GoalError> {
        // Most users never set a goal, and looking costs less than a hop to another thread.
        if self.is_absent() {
            return Ok(None);
        }
        self.off_thread(|database| database.read_now(LOCK_WAIT, query)).await
    }

    /// Notes a charge for the next write.
    pub(crate) fn owe(&self, goal: GoalId, charge: Charge) {
        lock(&self.owed).entry(goal).and_modify(|owed| owed.add(charge)).or_insert(charge);
    }

    /// Writes what is owed and then makes a change, whole or not at all, while no other process can.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        outlasts: Outlasts,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, GoalError> {
        // The time in the queue counts, or each writer would wait out a stranger's lock after the one before.
        let queued = Instant::now();
        let _turn = self.queue.lock().await;
        let wait = LOCK_WAIT.saturating_sub(queued.elapsed());
        self.off_thread(move |database| database.write_now(wait, outlasts, change)).await
    }

    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, GoalError> {
        let database = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || work(&database)).await;
        done.unwrap_or_else(|error| Err(Fault::System(error.into()))).map_err(|fault| self.explain(fault))
    }

    /// A file that cannot be looked at counts as there, so that opening it fails.
    fn is_absent(&self) -> bool {
        self.path.as_deref().is_some_and(|path| matches!(path.try_exists(), Ok(false)))
    }

    fn read_now<T>(
        &self,
        wait: Duration,
        query: impl FnOnce(&Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>, Fault> {
        if self.is_absent() {
            return Ok(None);
        }
        // A database in memory is its connection's alone.
        let mut slot = lock(if self.path.is_some() { &self.reader } else { &self.writer });
        self.transaction(self.connected(&mut slot, wait)?, TransactionBehavior::Deferred, |db| {
            Ok(if is_blank(db)? { None } else { query(db)? })
        })
    }

    fn write_now<T>(
        &self,
        wait: Duration,
        outlasts: Outlasts,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Fault> {
        if let Some(path) = &self.path {
            private::create(path)?;
        }
        let mut slot = lock(&self.writer);
        let connection = self.connected(&mut slot, wait)?;
        let has_log =
            connection.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))? == "wal";
        let is_synced = !has_log || matches!(outlasts, Outlasts::PowerLoss);
        connection.pragma_update(None, "synchronous", if is_synced { "FULL" } else { "NORMAL" })?;

        let owed = std::mem::take(&mut *lock(&self.owed));
        let result = self.transaction(connection, TransactionBehavior::Immediate, |db| {
            if is_blank(db)? {
                db.execute_batch(include_str!("schema.sql"))?;
                db.pragma_update(None, "application_id", APPLICATION_ID)?;
                db.pragma_update(None, "user_version", VERSION)?;
            }
            owed.iter().try_for_each(|(goal, charge)| store::charge(db, *goal, charge))?;
            Ok(change(db)?)
        });
        if result.is_err() {
            owed.into_iter().for_each(|(goal, charge)| self.owe(goal, charge));
        } else if !has_log {
            // Only now, since a file that is refused must stay as it is. If it is busy, the next write tries again.
            connection
                .busy_timeout(Duration::ZERO)
                .and_then(|()| connection.pragma_update(None, "journal_mode", "WAL"))
                .ok();
        }
        result
    }

    fn transaction<T>(
        &self,
        connection: &mut Connection,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let transaction = connection.transaction_with_behavior(behavior)?;
        let result = work(&transaction);
        // If the file is known to be ours and sound, the last to close it folds the log in.
        transaction.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, result.is_err())?;
        let result = result?;
        self.path.as_deref().into_iter().for_each(private::restrict);
        transaction.commit()?;
        Ok(result)
    }

    fn connected<'a>(
        &self,
        slot: &'a mut Option<Connection>,
        wait: Duration,
    ) -> rusqlite::Result<&'a mut Connection> {
        let connection = match slot {
            Some(connection) => connection,
            empty => empty.insert(self.connect()?),
        };
        connection.busy_timeout(wait)?;
        Ok(connection)
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let Some(path) = &self.path else { return Connection::open_in_memory() };
        let connection = Connection::open(path)?;
        // Otherwise, merely closing another program's write-ahead-log database would rewrite it.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(connection)
    }

    fn explain(&self, fault: Fault) -> GoalError {
        let path = self.path.clone().unwrap_or_else(|| "(in memory)".into());
        match fault {
            Fault::Newer(version) => GoalError::Newer { path, version },
            Fault::Foreign => GoalError::Foreign { path },
            Fault::System(cause) => GoalError::Unavailable { path, cause },
            Fault::Sqlite(error) => match error.sqlite_error_code() {
                // `Unknown` is a missing table or column, and `None` a value that the format does not allow.
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::Unknown) | None => {
                    GoalError::Damaged { path, cause: error.into() }
                }
                Some(_) => GoalError::Unavailable { path, cause: error.into() },
            },
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !lock(&self.owed).is_empty() {
            // The host was warned when these charges first failed.
            _ = self.write_now(LOCK_WAIT, Outlasts::PowerLoss, |_| Ok(()));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the database is still empty. It fails unless it is that, or ours in this version.
fn is_blank(db: &Connection) -> Result<bool, Fault> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(false),
        (APPLICATION_ID, version) if version > VERSION => Err(Fault::Newer(version)),
        (0, 0) if !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? => Ok(true),
        _ => Err(Fault::Foreign),
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::System(error.into())
    }
}
