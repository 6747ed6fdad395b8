//! What the server keeps while an editor is there.

use std::sync::{Arc, OnceLock};

use toolyard_agent::{LogError, Threads};
use toolyard_mcp::Mcp;
use toolyard_serve_rpc::{Peer, RpcError};
use toolyard_serve_threads::{Session, Sessions, ThreadHost};

use crate::editor::Editor;

const NOT_FOUND: i32 = -32002;

pub(crate) struct Server {
    pub(crate) host: Arc<dyn ThreadHost>,
    pub(crate) peer: Peer,
    /// Set by `initialize`.
    pub(crate) editor: OnceLock<Editor>,
    pub(crate) sessions: Sessions<Served>,
}

pub(crate) struct Served {
    pub(crate) session: Session,
    /// The editor's servers.
    pub(crate) mcp: Mcp,
}

impl Server {
    pub(crate) fn new(host: Arc<dyn ThreadHost>, peer: Peer) -> Self {
        Self { sessions: Sessions::new(host.settings().max_threads), host, peer, editor: OnceLock::new() }
    }

    pub(crate) fn session(&self, id: &str) -> Result<Arc<Served>, RpcError> {
        self.sessions.get(id).ok_or_else(|| {
            RpcError::new(
                NOT_FOUND,
                format!("session `{id}` is not open; send `session/new` or `session/load`"),
            )
        })
    }

    pub(crate) fn threads(&self) -> Result<Threads, RpcError> {
        self.host.agent().threads().map_err(unreadable)
    }

    /// False if it was not open.
    pub(crate) async fn release(&self, id: &str) -> bool {
        let Some(served) = self.sessions.get(id) else { return false };
        served.session.cancel();
        // It stays listed meanwhile, so that the server's own end waits for it.
        served.close().await;
        self.sessions.remove(id).is_some()
    }
}

impl Served {
    pub(crate) async fn close(&self) {
        self.session.close().await;
        self.mcp.shutdown().await;
    }
}

pub(crate) fn unreadable(error: LogError) -> RpcError {
    match error {
        LogError::NotFound(_) | LogError::InvalidId(_) => RpcError::new(NOT_FOUND, error),
        LogError::InUse(_) | LogError::NoStore => RpcError::invalid(error),
        _ => RpcError::internal(error),
    }
}
