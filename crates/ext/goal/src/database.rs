//! A SQLite file with a row for every goal, for readers that have no thread store, and threads that have no log.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, TransactionBehavior, params};

use crate::saved::{self, SavedGoal, Stage, Usage};
use crate::{GoalError, private};

/// `TYGL`. With the version, it tells our files from other programs'.
const APPLICATION_ID: i32 = 0x5459_474C;
const VERSION: i32 = 1;
/// How long to wait for another process's transaction.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// A thread's goal is its newest row.
const NEWEST: &str = "SELECT * FROM goals WHERE thread_id = ?1 ORDER BY id DESC LIMIT 1";

/// A goal that has ended is not the same as an open one, whatever they say.
const UPDATE: &str =
    "UPDATE goals SET status = ?3, token_budget = ?4, tokens_used = ?5, time_used_ms = ?6, updated_at = ?8
    WHERE id = (SELECT max(id) FROM goals WHERE thread_id = ?1) AND objective = ?2 AND created_at = ?7
    AND (status = 'active' OR ?3 <> 'active')";
const INSERT: &str = "INSERT INTO goals (thread_id, objective, status, token_budget, tokens_used, time_used_ms, created_at, updated_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";

/// With the queue of this process's writers, which SQLite would have poll.
#[derive(Clone)]
pub(crate) struct Database(PathBuf, Arc<tokio::sync::Mutex<()>>);

/// A [`GoalError`] that does not know its path yet.
enum Fault {
    Newer(i32),
    Foreign,
    Sqlite(rusqlite::Error),
    System(Box<dyn Error + Send + Sync>),
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, GoalError> {
        // Absolute, because it is read much later, and so that SQLite sees no `:memory:` or URI in it.
        let absolute = std::path::absolute(path);
        let database = Self(
            absolute.map_err(|error| GoalError::Unavailable { path: path.into(), cause: error.into() })?,
            Arc::default(),
        );
        // Start-up does not wait for a lock: the next read makes the same checks.
        match database.read(Duration::ZERO, |db| db.prepare(NEWEST).map(|_| Some(()))) {
            Err(Fault::Sqlite(error)) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                Ok(database)
            }
            Err(fault) => Err(database.explain(fault)),
            Ok(_) => Ok(database),
        }
    }

    pub(crate) async fn goal(&self, thread_id: &str) -> Result<Option<SavedGoal>, GoalError> {
        // Most users have no such file, and looking costs less than a hop to another thread.
        if self.is_absent() {
            return Ok(None);
        }
        let (database, id) = (self.clone(), thread_id.to_owned());
        let read = move || database.read(LOCK_WAIT, |db| db.query_row(NEWEST, [id], goal).optional());
        let done = tokio::task::spawn_blocking(read).await;
        done.unwrap_or_else(|error| Err(Fault::System(error.into()))).map_err(|fault| self.explain(fault))
    }

    /// The file and its folder are made with the first goal.
    pub(crate) async fn keep(&self, thread_id: &str, goal: SavedGoal) -> Result<(), GoalError> {
        // The time in the queue counts, or each writer would wait out a stranger's lock after the one before.
        let (queued, database, id) = (Instant::now(), self.clone(), thread_id.to_owned());
        let _turn = self.1.lock().await;
        let wait = LOCK_WAIT.saturating_sub(queued.elapsed());
        let done = tokio::task::spawn_blocking(move || database.write(wait, &id, &goal)).await;
        done.unwrap_or_else(|error| Err(Fault::System(error.into()))).map_err(|fault| self.explain(fault))
    }

    pub(crate) async fn forget(&self, thread_id: &str) -> Result<(), GoalError> {
        if self.goal(thread_id).await?.is_none() {
            return Ok(());
        }
        let (database, id) = (self.clone(), thread_id.to_owned());
        let delete = move || {
            let db = database.connect(LOCK_WAIT)?;
            // Or the text would stay in the file's free pages.
            db.pragma_update(None, "secure_delete", true)?;
            Ok(db.execute("DELETE FROM goals WHERE thread_id = ?1", [id]).map(drop)?)
        };
        let done = tokio::task::spawn_blocking(delete).await;
        done.unwrap_or_else(|error| Err(Fault::System(error.into()))).map_err(|fault| self.explain(fault))
    }

    fn write(&self, wait: Duration, thread_id: &str, goal: &SavedGoal) -> Result<(), Fault> {
        private::create(&self.0).map_err(|error| Fault::System(error.into()))?;
        let mut db = self.connect(wait)?;
        let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_blank(&db)? {
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
            db.pragma_update(None, "user_version", VERSION)?;
        }
        private::restrict(&self.0);
        let (count, usage) = (|count: u64| i64::try_from(count).unwrap_or(i64::MAX), goal.usage);
        let status = match goal.stage {
            Stage::Active => "active",
            Stage::Blocked => "blocked",
            Stage::Complete => "complete",
        };
        let [tokens, millis, created, updated] =
            [usage.tokens, usage.millis, goal.created_at, usage.updated_at].map(count);
        let budget = goal.token_budget.map(count);
        let row = params![thread_id, goal.objective, status, budget, tokens, millis, created, updated];
        if db.execute(UPDATE, row)? == 0 {
            db.execute(INSERT, row)?;
        }
        Ok(db.commit()?)
    }

    /// A file that cannot be looked at counts as there, so that opening it fails.
    fn is_absent(&self) -> bool {
        matches!(self.0.try_exists(), Ok(false))
    }

    fn read<T>(
        &self,
        wait: Duration,
        query: impl FnOnce(&Connection) -> rusqlite::Result<Option<T>>,
    ) -> Result<Option<T>, Fault> {
        if self.is_absent() {
            return Ok(None);
        }
        let mut db = self.connect(wait)?;
        let db = db.transaction()?;
        Ok(if is_blank(&db)? { None } else { query(&db)? })
    }

    fn connect(&self, wait: Duration) -> rusqlite::Result<Connection> {
        // Never read-only, or SQLite could not roll back the transaction of a writer that was killed.
        let db = Connection::open_with_flags(&self.0, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        // Otherwise, merely closing a database with a write-ahead log would rewrite it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.busy_timeout(wait).map(|()| db)
    }

    fn explain(&self, fault: Fault) -> GoalError {
        let path = self.0.clone();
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

/// Fails for a database that is neither blank nor one of ours.
fn is_blank(db: &Connection) -> Result<bool, Fault> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(false),
        (APPLICATION_ID, version) if version > VERSION => Err(Fault::Newer(version)),
        (0, 0) if !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? => Ok(true),
        _ => Err(Fault::Foreign),
    }
}

fn goal(row: &Row<'_>) -> rusqlite::Result<SavedGoal> {
    let count = |column| row.get(column).map(i64::unsigned_abs);
    let stage = match row.get::<_, String>("status")?.as_str() {
        "active" => Stage::Active,
        "blocked" => Stage::Blocked,
        "complete" => Stage::Complete,
        other => {
            let cause = format!("unknown status `{other}`").into();
            return Err(rusqlite::Error::FromSqlConversionFailure(3, Type::Text, cause));
        }
    };
    Ok(SavedGoal {
        version: saved::VERSION,
        serial: 0,
        objective: row.get("objective")?,
        stage,
        token_budget: row.get::<_, Option<i64>>("token_budget")?.map(i64::unsigned_abs),
        created_at: count("created_at")?,
        usage: Usage {
            tokens: count("tokens_used")?,
            millis: count("time_used_ms")?,
            updated_at: count("updated_at")?,
        },
    })
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}
