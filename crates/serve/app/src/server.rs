//! What the server keeps while a client is there.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::json;
use toolyard_agent::LogError;
use toolyard_base::lock;
use toolyard_extension_api::Json;
use toolyard_serve_rpc::{Peer, RpcError};
use toolyard_serve_threads::{ServerSettings, Session, Sessions, ThreadHost};

use crate::items::now_ms;
use crate::reviewer::Reviewer;
use crate::standing::Standing;

pub(crate) struct Server {
    pub(crate) host: Arc<dyn ThreadHost>,
    pub(crate) settings: ServerSettings,
    pub(crate) peer: Peer,
    /// Set by `initialize`.
    pub(crate) client: OnceLock<Client>,
    pub(crate) threads: Sessions<Served>,
}

/// The client, as it has introduced itself.
#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) peer: Peer,
    pub(crate) name: Arc<str>,
    /// The notifications that it does not want.
    pub(crate) unwanted: Arc<HashSet<String>>,
}

pub(crate) struct Served {
    pub(crate) session: Session,
    pub(crate) reviewer: Reviewer,
    standing: Mutex<Standing>,
    pub(crate) is_ephemeral: bool,
    /// In seconds since 1970. A thread is dated by its first turn, and until then by this.
    pub(crate) opened_at: u64,
}

impl Server {
    pub(crate) fn new(host: Arc<dyn ThreadHost>, peer: Peer) -> Self {
        let settings = host.settings();
        Self { threads: Sessions::new(settings.max_threads), host, settings, peer, client: OnceLock::new() }
    }

    pub(crate) fn thread(&self, id: &str) -> Result<Arc<Served>, RpcError> {
        self.threads.get(id).ok_or_else(|| {
            RpcError::invalid(format!("thread `{id}` is not open; send `thread/start` or `thread/resume`"))
        })
    }

    pub(crate) fn provider(&self) -> &str {
        &self.host.agent().settings().provider.id
    }
}

impl Served {
    pub(crate) fn new(session: Session, reviewer: Reviewer, standing: Standing, is_ephemeral: bool) -> Self {
        Self { session, reviewer, standing: Mutex::new(standing), is_ephemeral, opened_at: now_ms() / 1000 }
    }

    pub(crate) fn standing(&self) -> MutexGuard<'_, Standing> {
        lock(&self.standing)
    }
}

impl Client {
    pub(crate) fn notify(&self, method: &str, params: impl Into<Json>) {
        if !self.unwanted.contains(method) {
            self.peer.send(method, params);
        }
    }

    pub(crate) fn warn(&self, thread_id: Option<&str>, warnings: impl IntoIterator<Item = String>) {
        for message in warnings {
            self.notify("warning", json!({"threadId": thread_id, "message": message}));
        }
    }
}

pub(crate) fn unreadable(error: LogError) -> RpcError {
    match error {
        LogError::NotFound(_) => {
            RpcError::invalid(format!("{error}; a thread is saved from its first turn on"))
        }
        LogError::InvalidId(_) | LogError::InUse(_) | LogError::NoStore | LogError::TooFewTurns { .. } => {
            RpcError::invalid(error)
        }
        _ => RpcError::internal(error),
    }
}
