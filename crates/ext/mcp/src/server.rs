//! The supervisor of one server: when it starts, what it offers, and what a step waits for.

mod connection;
mod peer;
mod state;
mod supervised;

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};

use self::state::{Phase, State};
pub(crate) use self::supervised::{Common, Server};
use crate::session::Session;
use crate::task::Task;
use crate::tools::ServerTools;
use crate::{ServerState, ServerStatus};

/// The longest that a step waits for a changed listing, or for the cache to be read.
const LISTING_WAIT: Duration = Duration::from_secs(5);
/// The least time between attempts on a server that has no tool whose call could restart it.
const RETRY_PAUSE: Duration = Duration::from_secs(10);

impl Server {
    /// Opens a connection, unless there is one or the last failure is more recent than its back-off or `min_pause`.
    fn connect(self: &Arc<Self>, min_pause: Duration) {
        let mut task = self.task();
        let due = {
            let state = self.state.borrow();
            matches!(state.phase, Phase::Idle | Phase::Down) && state.backoff(min_pause).is_zero()
        };
        let (true, Ok(runtime)) = (due && self.settings.enabled, Handle::try_current()) else { return };
        // The old connection must be gone before the state speaks of the new one.
        *task = None;
        self.update(|state| state.phase = Phase::Starting);
        *task = Some(Task::spawn(&runtime, connection::run(Arc::clone(self))));
    }

    /// Starts it if it has never listed its tools. After that, calls restart it.
    pub(crate) fn start(self: &Arc<Self>) {
        if !self.state.borrow().confirmed {
            self.connect(if self.settings.required { Duration::ZERO } else { RETRY_PAUSE });
        }
    }

    /// Starts it at once if it lacked a login, and there is one now.
    pub(crate) async fn notice_login(self: &Arc<Self>) -> bool {
        let is_down = matches!(self.state.borrow().phase, Phase::Down);
        let Some(keeper) = self.settings.keeper().filter(|_| is_down) else { return false };
        let is_new = keeper.has_new_login().await;
        if is_new {
            self.update(|state| (state.failure, state.failures_in_a_row) = (None, 0));
            self.connect(Duration::ZERO);
        }
        is_new
    }

    pub(crate) fn max_message_bytes(&self) -> usize {
        self.common.limits.message_bytes
    }

    /// Waits until it is no longer starting.
    pub(crate) async fn settled(&self) {
        self.until(|state| !state.is_starting()).await;
    }

    /// Has a stale listing read again in the background. Only steps ask, so an idle host does not poll.
    pub(crate) fn renew_if_stale(&self) {
        let due =
            |state: &State| !state.renewal_wanted && state.stale_at.is_some_and(|at| at <= Instant::now());
        if due(&self.state.borrow()) {
            self.state.send_modify(|state| state.renewal_wanted |= due(state));
        }
    }

    /// Whether a step has nothing to start or wait for.
    pub(crate) fn is_prepared(&self) -> bool {
        let state = self.state.borrow();
        !self.settings.enabled || (state.confirmed && !state.owes_refresh(state.notices))
    }

    /// Waits for what a step needs. Optional servers get `patience`, counted from the first step.
    pub(crate) async fn prepare(&self, first_step: Instant, patience: Duration) -> Result<(), String> {
        if self.state.borrow().confirmed {
            // A restart is the business of the call that caused it.
        } else if self.settings.required {
            self.settled().await;
            let state = self.state.borrow();
            if !state.confirmed {
                let why = state.failure.as_ref().map_or("has been shut down", |failure| &failure.why);
                return Err(format!("the required MCP server `{}` {why}", self.settings.name));
            }
        } else {
            self.wait_from(first_step, LISTING_WAIT, |state| state.cache_checked || !state.is_starting())
                .await;
            self.wait_from(first_step, patience, |state| state.offer.is_some() || !state.is_starting()).await;
        }
        self.await_refresh().await;
        Ok(())
    }

    async fn wait_from(&self, start: Instant, limit: Duration, reached: impl FnMut(&State) -> bool) {
        let left = limit.saturating_sub(start.elapsed());
        if !left.is_zero() {
            let _ = timeout(left, self.until(reached)).await;
        }
    }

    async fn await_refresh(&self) {
        let notices = {
            let state = self.state.borrow();
            if state.lagging || !state.owes_refresh(state.notices) {
                return;
            }
            state.notices
        };
        self.hurry.notify_one();
        if timeout(LISTING_WAIT, self.until(|state| !state.owes_refresh(notices))).await.is_err() {
            self.update(|state| {
                state.lagging = true;
                state.refresh_warning =
                    Some("it is slow to list its changed tools; the previous ones stay meanwhile".into());
            });
        }
    }

    /// Its tools, and the warnings that are not about one of them.
    pub(crate) fn offer(&self) -> (Option<Arc<ServerTools>>, Vec<String>) {
        let state = self.state.borrow();
        (state.offer.as_ref().map(|offer| Arc::clone(&offer.tools)), state.warnings(&self.settings.name))
    }

    pub(crate) fn status(&self) -> ServerStatus {
        let state = self.state.borrow();
        let (shown, protocol_version) = match &state.phase {
            _ if !self.settings.enabled => (ServerState::Disabled, None),
            Phase::Idle => (ServerState::NotStarted, None),
            Phase::Starting => (ServerState::Starting, None),
            Phase::Ready(session) => (ServerState::Ready, Some(session.protocol_version())),
            Phase::Down => (ServerState::Failed, None),
            Phase::Stopped => (ServerState::Stopped, None),
        };
        ServerStatus {
            name: self.settings.name.clone(),
            state: shown,
            tool_count: state.offer.as_ref().map_or(0, |offer| offer.tools.len()),
            cached: state.offer.is_some() && !state.confirmed,
            protocol_version,
            error: state.failure.as_ref().map(|failure| failure.why.clone()),
        }
    }

    /// Ends it for good. Dropping the session that this returns kills the process; closing it first is gentler.
    pub(crate) fn stop(&self) -> Option<Arc<Session>> {
        let mut task = self.task();
        let mut last = Phase::Stopped;
        self.update(|state| {
            std::mem::swap(&mut state.phase, &mut last);
            state.offer = None;
            state.failure = None;
        });
        *task = None;
        match last {
            Phase::Ready(session) => Some(session),
            _ => None,
        }
    }
}
