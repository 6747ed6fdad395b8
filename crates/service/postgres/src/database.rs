//! Statements on a pool, tried again while the database is away.
//!
//! Each is one message and its own transaction. So it costs one round trip, works through a pooler, and a client that
//! freezes holds no lock. Each must be safe to repeat, since its answer may be what was lost.

use std::error::Error;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use futures::TryStreamExt;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use toolyard_agent::LogError;
use toolyard_base::lock;

use crate::migrations::{VERSION, migrate};

/// A try is given up after this long without a row, and a second more for each mebibyte that it sends.
const SILENCE: Duration = Duration::from_secs(10);
/// A wait of this long is told.
pub(crate) const NOTICE: Duration = Duration::from_secs(1);
const PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(500)];
/// SQLSTATEs, and classes of them, that pass: a lost connection, a rollback, a lack of resources, a shutdown, a
/// standby after a failover, and a lock time-out.
const PASSING: [&str; 6] = ["08", "40", "53", "57", "25006", "55P03"];
const TLS_ADVICE: &str = "; name the server's CA with `sslrootcert` in the URL, or choose another `sslmode`";

pub(crate) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(crate) type Listener = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Database {
    pool: Pool,
    patience: Duration,
    pub(crate) tell: Option<Listener>,
    migrated: OnceCell<()>,
    /// The start of the present outage, and its latest failure.
    outage: Mutex<Option<(Instant, Instant)>>,
}

impl Database {
    pub(crate) fn new(
        config: Config,
        tls: MakeRustlsConnect,
        connections: usize,
        patience: Duration,
        tell: Option<Listener>,
    ) -> Result<Self, LogError> {
        let pool = Pool::builder(Manager::new(config, tls)).max_size(connections.max(1)).build();
        let pool = pool.map_err(|error| LogError::Storage(error.to_string()))?;
        Ok(Self { pool, patience, tell, migrated: OnceCell::new(), outage: Mutex::default() })
    }

    /// Tries once, so that a wrong address is told at once.
    pub(crate) async fn ready(&self) -> Result<(), LogError> {
        let migrated = self.migrated.get_or_try_init(|| async {
            let client = self.connection().await?;
            match timeout(SILENCE * 6, migrate(&client)).await.map_err(|_| silent())?.map_err(failure)? {
                VERSION => Ok(()),
                newer => Err(LogError::Storage(format!(
                    "the tables in PostgreSQL have version {newer}, which is newer than this release reads \
                     ({VERSION}): upgrade to use them"
                ))),
            }
        });
        migrated.await.copied()
    }

    pub(crate) async fn query(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, LogError> {
        self.send(sql, parameters, 0).await
    }

    /// [`Self::query`], with parameters of this size.
    pub(crate) async fn send(
        &self,
        sql: &str,
        parameters: &[Parameter<'_>],
        bytes: usize,
    ) -> Result<Vec<Row>, LogError> {
        self.ready().await?;
        let (started, mut pause) = (Instant::now(), PAUSES[0]);
        loop {
            match self.try_once(sql, parameters, bytes).await {
                Err(LogError::Unavailable(cause)) if self.is_worth_waiting(started, &cause) => {
                    sleep(pause).await
                }
                Ok(rows) => {
                    *lock(&self.outage) = None;
                    return Ok(rows);
                }
                failed => return failed,
            }
            pause = PAUSES[1].min(pause * 2);
        }
    }

    pub(crate) async fn try_once(
        &self,
        sql: &str,
        parameters: &[Parameter<'_>],
        bytes: usize,
    ) -> Result<Vec<Row>, LogError> {
        let client = self.connection().await?;
        let rows = async {
            let sent = client.query_typed_raw(sql, parameters.iter().cloned());
            let limit = SILENCE + Duration::from_secs(bytes as u64 >> 20);
            let mut stream = pin!(timeout(limit, sent).await.map_err(|_| silent())?.map_err(failure)?);
            let mut rows = Vec::new();
            while let Some(row) =
                timeout(limit, stream.try_next()).await.map_err(|_| silent())?.map_err(failure)?
            {
                rows.push(row);
            }
            Ok(rows)
        };
        let rows = rows.await;
        if rows.is_err() {
            drop(Object::take(client));
        }
        rows
    }

    /// Patience runs from the start of an outage, or a turn would wait it out again for each of its writes.
    fn is_worth_waiting(&self, started: Instant, cause: &str) -> bool {
        let (mut outage, now) = (lock(&self.outage), Instant::now());
        let known = outage.filter(|(_, latest)| started < *latest + self.patience);
        let since = known.map_or(started, |(since, _)| since.min(started));
        *outage = Some((since, now));
        drop(outage);
        // The first failure may be only a connection that has gone stale.
        let is_news = known.is_none_or(|(_, latest)| latest < since + NOTICE) && now >= since + NOTICE;
        if let Some(tell) = self.tell.as_ref().filter(|_| is_news) {
            tell(&format!("waiting up to {:?} for the thread store ({cause})", self.patience));
        }
        now < since + self.patience
    }

    async fn connection(&self) -> Result<Object, LogError> {
        timeout(SILENCE, self.pool.get()).await.map_err(|_| silent())?.map_err(|error| match error {
            PoolError::Backend(error) => failure(error),
            other => LogError::Unavailable(format!("PostgreSQL: {other}")),
        })
    }
}

fn silent() -> LogError {
    LogError::Unavailable("PostgreSQL did not answer in time".into())
}

/// A server's detail is left out, since it may quote a row.
pub(crate) fn failure(error: tokio_postgres::Error) -> LogError {
    let Some(refusal) = error.as_db_error() else {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        let advice = if error.to_string().contains("TLS") { TLS_ADVICE } else { "" };
        return LogError::Unavailable(format!("PostgreSQL: {error}{cause}{advice}"));
    };
    let (code, message) = (refusal.code().code(), refusal.message());
    if PASSING.iter().any(|passing| code.starts_with(passing)) {
        LogError::Unavailable(format!("PostgreSQL: {message}"))
    } else {
        LogError::Storage(format!("PostgreSQL refused the thread store: {message} (SQLSTATE {code})"))
    }
}
