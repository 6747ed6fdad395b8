//! Reads the SQLite file in which the first release kept goals. Nothing writes to it.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row};

use crate::GoalError;
use crate::saved::{self, SavedGoal, Stage, Usage};

/// `TYGL`. With the version, it tells our files from other programs'.
const APPLICATION_ID: i32 = 0x5459_474C;
const VERSION: i32 = 1;
/// How long to wait for another process's transaction.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// A thread's goal is its newest row.
const NEWEST: &str = "SELECT * FROM goals WHERE thread_id = ?1 ORDER BY id DESC LIMIT 1";

#[derive(Clone)]
pub(crate) struct Database(PathBuf);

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
        // Not read-only, or SQLite could not roll back the transaction of a writer that was killed.
        let mut db =
            Connection::open_with_flags(&self.0, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        // Otherwise, merely closing a database with a write-ahead log would rewrite it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.busy_timeout(wait)?;
        let db = db.transaction()?;
        let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        match (pragma("application_id")?, pragma("user_version")?) {
            (APPLICATION_ID, VERSION) => Ok(query(&db)?),
            (APPLICATION_ID, version) if version > VERSION => Err(Fault::Newer(version)),
            (0, 0) if !db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? => Ok(None),
            _ => Err(Fault::Foreign),
        }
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
