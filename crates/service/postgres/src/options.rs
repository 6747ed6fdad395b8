use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres_rustls::MakeRustlsConnect;
use toolyard_agent::LogError;

use crate::address::{Address, unusable};
use crate::database::{Database, Listener};
use crate::owner::Owner;
use crate::store::PostgresStore;

/// Describes a [`PostgresStore`]. Its debug output holds nothing of the URL.
#[must_use]
pub struct PostgresOptions {
    url: String,
    max_connections: usize,
    lease: Duration,
    patience: Duration,
    listener: Option<Listener>,
}

impl PostgresStore {
    /// Connects with the default options, and makes or upgrades the tables.
    pub async fn connect(url: impl Into<String>) -> Result<Self, LogError> {
        Self::options(url).connect().await
    }

    /// Starts from a URL of the form `postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE`.
    pub fn options(url: impl Into<String>) -> PostgresOptions {
        let (lease, patience) = (Duration::from_secs(5), Duration::from_secs(30));
        PostgresOptions { url: url.into(), max_connections: 10, lease, patience, listener: None }
    }
}

impl PostgresOptions {
    /// How many connections its threads share. 10 by default. The lease has one more.
    pub fn max_connections(self, max_connections: usize) -> Self {
        Self { max_connections, ..self }
    }

    /// How long this process may be silent before another can take its threads over. 5 s by default, and from 100 ms to a day.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(Duration::from_millis(100), Duration::from_secs(86_400)), ..self }
    }

    /// How long turns pause for a database that has gone away, before they fail with [`LogError::Unavailable`].
    /// 30 s by default, and at most a day.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: patience.min(Duration::from_secs(86_400)), ..self }
    }

    /// Tells `listener`, in words for a person, when it has waited a second for the database or for a lease to end.
    pub fn on_wait(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Makes the store, which connects when it is first used.
    pub fn build(self) -> Result<PostgresStore, LogError> {
        let Address { config, tls, secrets } = Address::parse(&self.url)?;
        let tls = MakeRustlsConnect::new(tls.config().map_err(|cause| unusable(&cause))?);
        let database = |connections| {
            Database::new(config.clone(), tls.clone(), connections, self.patience, self.listener.clone())
        };
        let owner = Arc::new(Owner::new(database(1)?, self.lease));
        Ok(PostgresStore::new(Arc::new(database(self.max_connections)?), owner, secrets))
    }

    /// Makes the store, connects, and makes or upgrades the tables.
    pub async fn connect(self) -> Result<PostgresStore, LogError> {
        let store = self.build()?;
        store.ready().await.map(|()| store)
    }
}

impl fmt::Debug for PostgresOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresOptions").field("lease", &self.lease).finish_non_exhaustive()
    }
}
