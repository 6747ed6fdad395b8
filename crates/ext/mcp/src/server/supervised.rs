//! A server as its supervisor and its connection both see it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, watch};
use toolyard_base::lock;

use super::state::State;
use crate::McpServer;
use crate::session::Limits;
use crate::task::Task;

/// What all servers of one extension have in common.
pub(crate) struct Common {
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) login_folder: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) rules: crate::tools::Rules,
    /// Grows after each change to any server's tools or warnings.
    pub(crate) revision: AtomicU64,
}

pub(crate) struct Server {
    pub(crate) settings: McpServer,
    pub(super) common: Arc<Common>,
    pub(super) state: watch::Sender<State>,
    /// A step is waiting for a refresh.
    pub(super) hurry: Notify,
    /// Runs the present connection, and holds this server until [`Self::stop`]. Locked before `state`.
    pub(super) task: Mutex<Option<Task>>,
}

impl Server {
    pub(crate) fn new(settings: McpServer, common: Arc<Common>) -> Arc<Self> {
        let state = watch::Sender::new(State::default());
        Arc::new(Self { settings, common, state, hurry: Notify::new(), task: Mutex::default() })
    }

    pub(super) fn task(&self) -> MutexGuard<'_, Option<Task>> {
        lock(&self.task)
    }

    /// Changes the state, and the revision too if a plan would show the difference.
    pub(super) fn update(&self, change: impl FnOnce(&mut State)) {
        let shown = |state: &State| {
            (state.offer.as_ref().map(|offer| offer.fingerprint), state.warnings(&self.settings.name))
        };
        self.state.send_modify(|state| {
            let before = shown(state);
            change(state);
            if shown(state) != before {
                self.common.revision.fetch_add(1, Ordering::SeqCst);
            }
        });
    }

    pub(super) async fn until(&self, reached: impl FnMut(&State) -> bool) {
        // The sender is ours, so the channel cannot close.
        let _ = self.state.subscribe().wait_for(reached).await;
    }
}
