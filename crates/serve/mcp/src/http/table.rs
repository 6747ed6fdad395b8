//! The sessions that HTTP requests can name, and when they end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::ErrorData;
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use tokio::sync::watch;
use toolyard_base::lock;

use crate::session::{Service, Session};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// The id that `initialize` was answered with.
    Issued(String),
    /// A secret of the client's own, in the generation that has no sessions.
    Chosen(String),
}

#[derive(Default)]
struct Presence {
    requests: usize,
    /// Such a client keeps a stream open for as long as it is there.
    has_listened: bool,
}

#[derive(Clone)]
struct Entry {
    session: Arc<Session>,
    presence: watch::Sender<Presence>,
}

/// Keeps a session from counting as idle, until the response has ended.
pub(super) struct Visit(watch::Sender<Presence>);

impl Visit {
    pub(super) fn listens(&self) {
        self.0.send_modify(|presence| presence.has_listened = true);
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.send_modify(|presence| presence.requests -= 1);
    }
}

impl Entry {
    fn visit(&self) -> (Arc<Session>, Visit) {
        self.presence.send_modify(|presence| presence.requests += 1);
        (Arc::clone(&self.session), Visit(self.presence.clone()))
    }

    async fn abandoned(&self) {
        let (limits, mut presence) = (&self.session.service.setup.limits, self.presence.subscribe());
        loop {
            let Ok(has_listened) =
                presence.wait_for(|now| now.requests == 0).await.map(|now| now.has_listened)
            else {
                return;
            };
            let patience = if has_listened {
                limits.stall_timeout.min(limits.idle_timeout)
            } else {
                limits.idle_timeout
            };
            if tokio::time::timeout(patience, presence.changed()).await.is_err() {
                return;
            }
        }
    }
}

pub(super) struct Table {
    pub(super) service: Arc<Service>,
    pub(super) streams: Arc<LocalSessionManager>,
    entries: Mutex<HashMap<Key, Entry>>,
}

impl Table {
    pub(super) fn new(service: Arc<Service>) -> Arc<Self> {
        let mut streams = LocalSessionManager::default();
        // rmcp would end a session in the middle of a long and silent call.
        streams.session_config.keep_alive = None;
        Arc::new(Self { service, streams: streams.into(), entries: Mutex::default() })
    }

    /// A chosen key opens its session.
    pub(super) fn visit(self: &Arc<Self>, key: Key) -> Result<Option<(Arc<Session>, Visit)>, ErrorData> {
        let mut entries = lock(&self.entries);
        if matches!(key, Key::Chosen(_)) && !entries.contains_key(&key) {
            entries.insert(key.clone(), self.watched(key.clone(), self.service.open(true)?));
        }
        Ok(entries.get(&key).map(Entry::visit))
    }

    pub(super) fn insert(self: &Arc<Self>, key: Key, session: Arc<Session>) {
        let mut entries = lock(&self.entries);
        entries.insert(key.clone(), self.watched(key, session));
    }

    fn watched(self: &Arc<Self>, key: Key, session: Arc<Session>) -> Entry {
        let entry = Entry { session, presence: watch::Sender::default() };
        let (table, watched) = (Arc::clone(self), entry.clone());
        tokio::spawn(async move {
            watched.session.closed.run_until_cancelled(watched.abandoned()).await;
            watched.session.closed.cancel();
            if let Key::Issued(id) = &key {
                _ = table.streams.close_session(&id.as_str().into()).await;
            }
            lock(&table.entries).remove(&key);
        });
        entry
    }
}
