//! This process's lease, under which it holds any number of threads.
//!
//! The lease only says when another process may take a thread over. Safety comes from the thread's fence, which each
//! append checks, so no clock has to be right.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_postgres::types::Type;
use toolyard_agent::LogError;
use toolyard_base::lock;

use crate::database::{Database, Parameter};

/// How often a lease is renewed within its length.
const RENEWALS: u32 = 10;

/// Takes [`Owner::parameters`] as `$1` and `$2`.
pub(crate) const RENEW: &str = "INSERT INTO toolyard_owners VALUES ($1, now(), make_interval(secs => $2))
    ON CONFLICT (id) DO UPDATE SET renewed = now()";

/// A thread with no record is not worth keeping.
const RELEASE: &str = "WITH held AS (SELECT * FROM unnest($1, $2) AS held (id, fence)),
    unused AS (DELETE FROM toolyard_threads t USING held WHERE (t.id, t.fence) = (held.id, held.fence) AND len = 0)
    UPDATE toolyard_threads t SET owner = NULL, fence = NULL FROM held
    WHERE (t.id, t.fence) = (held.id, held.fence) AND len > 0";

/// A missing owner counts as dead, so old rows can go.
pub(crate) const FORGET: &str = "DELETE FROM toolyard_owners WHERE id IN (
    SELECT id FROM toolyard_owners WHERE renewed + lease < now() - interval '1 hour' FOR UPDATE SKIP LOCKED)";

pub(crate) struct Owner {
    id: String,
    lease_seconds: f64,
    /// A connection of its own, so that busy threads cannot starve the lease.
    database: Database,
    threads: Mutex<Threads>,
    dropped: Notify,
}

#[derive(Default)]
struct Threads {
    held: HashSet<String>,
    /// Each with its fence. While this lease is renewed, nobody else could take them.
    unreleased: Vec<(String, String)>,
    is_kept: bool,
}

/// This process's claim on one thread, made before the database hears of it, so that a lost answer is undone too.
pub(crate) struct Hold {
    owner: Arc<Owner>,
    pub(crate) thread: String,
    pub(crate) fence: String,
    pub(crate) needs_release: bool,
}

impl Owner {
    pub(crate) fn new(database: Database, lease: Duration) -> Self {
        let (id, lease_seconds) = (uuid::Uuid::now_v7().to_string(), lease.as_secs_f64());
        Self { id, lease_seconds, database, threads: Mutex::default(), dropped: Notify::new() }
    }

    pub(crate) fn parameters(&self) -> [Parameter<'_>; 2] {
        [(&self.id, Type::TEXT), (&self.lease_seconds, Type::FLOAT8)]
    }

    pub(crate) fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.lease_seconds) / RENEWALS
    }

    /// `None` if this process holds the thread already.
    pub(crate) fn hold(self: &Arc<Self>, thread: &str) -> Option<Hold> {
        let mut threads = self.threads();
        threads.held.insert(thread.to_owned()).then_some(())?;
        if let Some(runtime) = Handle::try_current().ok().filter(|_| !threads.is_kept) {
            threads.is_kept = true;
            drop(threads);
            runtime.spawn(Keeper(Some(Arc::clone(self))).run());
        }
        let fence = uuid::Uuid::now_v7().to_string();
        Some(Hold { owner: Arc::clone(self), thread: thread.to_owned(), fence, needs_release: true })
    }

    fn threads(&self) -> MutexGuard<'_, Threads> {
        lock(&self.threads)
    }
}

/// Renews the lease and releases dropped threads, for as long as there is anything to keep.
struct Keeper(Option<Arc<Owner>>);

impl Keeper {
    async fn run(mut self) {
        let Some(owner) = self.0.clone() else { return };
        let mut due = tokio::time::Instant::now() + owner.interval();
        loop {
            if tokio::time::timeout_at(due, owner.dropped.notified()).await.is_err() {
                _ = owner.database.try_once(RENEW, &owner.parameters(), 0).await;
                due = tokio::time::Instant::now() + owner.interval();
            }
            let dropped = std::mem::take(&mut owner.threads().unreleased);
            let is_released = dropped.is_empty() || release(&owner.database, &dropped).await.is_ok();
            let mut threads = owner.threads();
            threads.unreleased.extend(dropped.into_iter().filter(|_| !is_released));
            if threads.held.is_empty() && threads.unreleased.is_empty() {
                (threads.is_kept, self.0) = (false, None);
                return;
            }
        }
    }
}

impl Drop for Keeper {
    /// Its runtime has shut down, and the store may live on in another.
    fn drop(&mut self) {
        self.0.iter().for_each(|owner| owner.threads().is_kept = false);
    }
}

async fn release(database: &Database, held: &[(String, String)]) -> Result<(), LogError> {
    let (threads, fences): (Vec<_>, Vec<_>) = held.iter().map(|(thread, fence)| (thread, fence)).unzip();
    database
        .try_once(RELEASE, &[(&threads, Type::TEXT_ARRAY), (&fences, Type::TEXT_ARRAY)], 0)
        .await
        .map(drop)
}

impl Hold {
    /// After a failure, it is tried again once this is dropped.
    pub(crate) async fn release(&mut self, database: &Database) {
        self.needs_release = release(database, &[(self.thread.clone(), self.fence.clone())]).await.is_err();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut threads = self.owner.threads();
        threads.held.remove(&self.thread);
        if self.needs_release {
            threads.unreleased.push((std::mem::take(&mut self.thread), std::mem::take(&mut self.fence)));
            self.owner.dropped.notify_one();
        }
    }
}
