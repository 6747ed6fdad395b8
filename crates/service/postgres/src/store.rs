use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

use memchr::memmem;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};
use toolyard_agent::{LogError, StoredLog, Tail, ThreadFilter, ThreadLog, ThreadStore};
use toolyard_extension_api::async_trait;

use crate::database::{Database, NOTICE, Parameter, failure};
use crate::log::{Log, key, location};
use crate::owner::{FORGET, Hold, Owner, RENEW};

/// Dead owners are forgotten with a process's first new thread, and again after this many.
const FORGET_EVERY: u64 = 10_000;

const CREATE: &str = "INSERT INTO toolyard_threads AS t (id, owner, fence) VALUES ($3, $1, $4)
    ON CONFLICT (id) DO UPDATE SET owner = $1, fence = $4, serial = 0 WHERE t.fence = $4 OR (t.owner = $1 AND t.len = 0)
    RETURNING 1";

/// After a restart of the server, every owner gets one more lease in which to come back.
const TAKE: &str = "seen AS (
        SELECT t.fence, o.renewed, o.id IS NULL OR o.id = $1
            OR greatest(o.renewed, pg_postmaster_start_time()) + o.lease < now() AS is_free
        FROM toolyard_threads t LEFT JOIN toolyard_owners o ON o.id = t.owner WHERE t.id = $3),
    taken AS (
        UPDATE toolyard_threads t SET owner = $1, fence = $4, serial = 0 FROM seen
        WHERE t.id = $3 AND seen.is_free AND t.fence IS NOT DISTINCT FROM seen.fence RETURNING 1)
    SELECT EXISTS (SELECT FROM taken), renewed FROM seen";

/// A thread with no record gives one row of nulls.
const READ: &str = "SELECT r.start, r.bytes FROM toolyard_threads t LEFT JOIN toolyard_records r
    ON r.thread = $1 AND r.start >= coalesce((
        SELECT start FROM toolyard_records
        WHERE thread = $1 AND start <= $2 AND position($3 IN '\\x0a'::bytea || bytes) > 0 ORDER BY start DESC LIMIT 1), 0)
    WHERE t.id = $1 ORDER BY r.start";

/// Keeps threads in PostgreSQL 12 or later. Clones share its connections and its lease.
///
/// A process holds all its threads under one lease, which it renews ten times within its length. A try is given up
/// after 10 s of silence, and a cancel waits for the database too. An append whose acknowledgement is lost is
/// repeated, and its records are there once. Appends turn `synchronous_commit` on for themselves. A failover that
/// loses appends fences a living writer.
///
/// A step with one call takes at most three round trips: the model's message, the call's start, and its output.
/// Each further message or serial call adds its own. A response whose calls take over a second is written
/// meanwhile, off the turn's path.
///
/// # The URL
///
/// Without an `sslmode`, it is `prefer` on this machine and `verify-full` for any other. The others are `disable`, `allow`,
/// `require` and `verify-ca`. Naming `sslrootcert` makes any but `disable` at least `verify-ca`, and with the system's roots
/// the name is checked too. `sslcert` and `sslkey` give a client certificate.
///
/// Several hosts, `target_session_attrs`, `options`,
/// `channel_binding` and `connect_timeout` are as in libpq. `PG*` variables and `.pgpass` are not read.
///
/// # The tables
///
/// They are in the first schema of the `search_path`. Each statement is its own transaction, and keeps no session
/// state.
///
/// | Table | Holds |
/// |---|---|
/// | `toolyard_records` | One row for each append, as bytes of the log's format |
/// | `toolyard_threads` | Each thread's owner, fence and summary. Lists by folder, parent and time use its indices |
/// | `toolyard_owners` | The leases |
/// | `toolyard_version` | The version of the tables. A newer one is refused |
#[derive(Clone)]
pub struct PostgresStore {
    database: Arc<Database>,
    owner: Arc<Owner>,
    secrets: Arc<[String]>,
    created: Arc<AtomicU64>,
}

impl PostgresStore {
    pub(crate) fn new(database: Arc<Database>, owner: Arc<Owner>, secrets: Vec<String>) -> Self {
        Self { database, owner, secrets: secrets.into(), created: Arc::default() }
    }

    /// Connects, and makes or upgrades the tables, unless that has been done.
    pub async fn ready(&self) -> Result<(), LogError> {
        self.database.ready().await
    }

    /// Runs `sql`, which renews the lease first, with the thread as `$3` and its fence as `$4`.
    ///
    /// It is a task, so that the hold is not released before the statement that takes it has arrived.
    async fn as_owner(&self, sql: String, hold: Hold) -> Result<(Hold, Vec<Row>), LogError> {
        let Self { database, owner, .. } = self.clone();
        let task = tokio::spawn(async move {
            let [id, lease] = owner.parameters();
            let parameters = [id, lease, (&hold.thread, Type::TEXT), (&hold.fence, Type::TEXT)];
            database.query(&sql, &parameters).await.map(|rows| (hold, rows))
        });
        task.await.map_err(|error| LogError::Storage(error.to_string()))?
    }

    /// An owner's lease is watched until it is renewed, which shows that the owner lives, or until it ends.
    async fn take(&self, id: &str) -> Result<Hold, LogError> {
        LogError::check_id(id)?;
        self.ready().await?;
        let mut hold = self.owner.hold(id).ok_or_else(|| LogError::InUse(location(id)))?;
        let (sql, mut first_seen) = (format!("WITH own AS ({RENEW}), {TAKE}"), None);
        let (started, mut tell) = (Instant::now(), self.database.tell.as_ref());
        let refusal = loop {
            let rows;
            (hold, rows) = self.as_owner(sql.clone(), hold).await?;
            let Some(row) = rows.first() else {
                break LogError::NotFound(location(id));
            };
            let renewed: Option<SystemTime> = column(row, 1)?;
            if column(row, 0)? {
                return Ok(hold);
            } else if *first_seen.get_or_insert(renewed) != renewed {
                break LogError::InUse(location(id));
            }
            if let Some(tell) = tell.take_if(|_| started.elapsed() >= NOTICE) {
                tell(&format!("the owner of `{}` is silent; waiting for its lease to end", location(id)));
            }
            tokio::time::sleep(self.owner.interval() / 4).await;
        };
        hold.needs_release = false;
        Err(refusal)
    }

    /// From the last append that starts by `latest` and has `needle` in it, with a line feed before each append.
    async fn tail(&self, id: &str, latest: i64, needle: &[u8]) -> Result<Tail, LogError> {
        LogError::check_id(id)?;
        let parameters: [Parameter<'_>; 3] =
            [(&id, Type::TEXT), (&latest, Type::INT8), (&needle, Type::BYTEA)];
        let rows = self.database.query(READ, &parameters).await?;
        let first = rows.first().ok_or_else(|| LogError::NotFound(location(id)))?;
        let mut tail =
            Tail { start: column::<Option<i64>>(first, 0)?.unwrap_or(0) as u64, bytes: Vec::new() };
        for row in rows {
            tail.bytes.extend_from_slice(column::<Option<&[u8]>>(&row, 1)?.unwrap_or_default());
        }
        Ok(tail)
    }

    async fn take_from(&self, id: &str, mark: Option<&str>) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        let hold = self.take(id).await?;
        let tail = self.read(id, mark).await?;
        Ok((self.log(hold, tail.start as i64 + tail.bytes.len() as i64), tail))
    }

    fn log(&self, hold: Hold, len: i64) -> Box<dyn ThreadLog> {
        Box::new(Log { database: Arc::clone(&self.database), hold, len, serial: 0 })
    }
}

fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, LogError> {
    row.try_get(index).map_err(failure)
}

#[async_trait]
impl ThreadStore for PostgresStore {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        LogError::check_id(id)?;
        self.ready().await?;
        if self.created.fetch_add(1, Ordering::Relaxed).is_multiple_of(FORGET_EVERY) {
            _ = self.database.try_once(FORGET, &[], 0).await;
        }
        let hold = self.owner.hold(id).ok_or_else(|| LogError::Exists(location(id)))?;
        let (hold, made) = self.as_owner(format!("WITH own AS ({RENEW}) {CREATE}"), hold).await?;
        if made.is_empty() {
            return Err(LogError::Exists(location(id)));
        }
        Ok(self.log(hold, 0))
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        self.take_from(id, None).await.map(|(log, tail)| (log, tail.bytes))
    }

    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        self.take_from(id, Some(mark)).await
    }

    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        let Some(needle) = mark.map(|mark| format!("\n{mark}")) else { return self.tail(id, 0, b"").await };
        let mut tail = self.tail(id, i64::MAX, needle.as_bytes()).await?;
        let skipped = memmem::rfind(&tail.bytes, needle.as_bytes()).map_or(0, |at| at + 1);
        tail.bytes.drain(..skipped);
        tail.start += skipped as u64;
        Ok(tail)
    }

    async fn read_after(&self, id: &str, start: u64) -> Result<Vec<u8>, LogError> {
        let mut tail = self.tail(id, i64::try_from(start).unwrap_or(i64::MAX), b"").await?;
        Ok(tail.bytes.split_off(tail.bytes.len().min(start.saturating_sub(tail.start) as usize)))
    }

    async fn list(&self, filter: &ThreadFilter) -> Result<Vec<StoredLog>, LogError> {
        // The statement is planned with its values, so a condition on a null falls away and an index is used.
        const LIST: &str = "SELECT id, written, summary FROM toolyard_threads
            WHERE len > 0 AND ($1 IS NULL OR parent = $1) AND ($2 IS NULL OR folder = $2) ORDER BY written DESC LIMIT $3";
        let parent = filter.parent.as_ref().map(|parent| key(parent.as_deref().unwrap_or_default()));
        let folder = filter.folder.as_deref().map(key);
        let limit = filter.limit.and_then(|limit| i64::try_from(limit).ok());
        let parameters: [Parameter<'_>; 3] =
            [(&parent, Type::BYTEA), (&folder, Type::BYTEA), (&limit, Type::INT8)];
        let listed = |row: Row| {
            let mut log = StoredLog::new(column::<String>(&row, 0)?, column(&row, 1)?);
            log.summary =
                column::<Option<&[u8]>>(&row, 2)?.and_then(|json| serde_json::from_slice(json).ok());
            Ok(log)
        };
        self.database.query(LIST, &parameters).await?.into_iter().map(listed).collect()
    }

    async fn delete(&self, id: &str) -> Result<(), LogError> {
        const DELETE: &str = "WITH gone AS (DELETE FROM toolyard_threads WHERE id = $1 AND fence = $2)
            SELECT FROM toolyard_threads WHERE id = $1 AND fence IS DISTINCT FROM $2";
        let hold = self.take(id).await?;
        let others = self.database.query(DELETE, &[(&id, Type::TEXT), (&hold.fence, Type::TEXT)]).await?;
        if others.is_empty() { Ok(()) } else { Err(LogError::InUse(location(id))) }
    }

    fn location(&self, id: &str) -> String {
        location(id)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn secrets(&self) -> Vec<String> {
        self.secrets.to_vec()
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}
