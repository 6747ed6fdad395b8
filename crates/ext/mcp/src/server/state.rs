use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_retry::Backoff;

use crate::cache::Fingerprint;
use crate::session::Session;
use crate::tools::ServerTools;

/// Failures in a row after which a server is still restarted at once.
const FREE_FAILURES: u32 = 2;
const RESTARTS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

#[derive(Clone, Default)]
pub(super) enum Phase {
    #[default]
    Idle,
    Starting,
    Ready(Arc<Session>),
    Down,
    /// Final.
    Stopped,
}

/// A listing, converted. The raw one is not kept.
#[derive(Clone)]
pub(super) struct Offer {
    pub(super) tools: Arc<ServerTools>,
    pub(super) fingerprint: Fingerprint,
    /// Unlike the fingerprint, it does not depend on the order of keys.
    pub(super) content: u64,
}

#[derive(Clone)]
pub(super) struct Failure {
    pub(super) why: String,
    pub(super) at: Instant,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) offer: Option<Offer>,
    /// Whether the server itself has ever listed its tools.
    pub(super) confirmed: bool,
    pub(super) cache_checked: bool,
    pub(super) failure: Option<Failure>,
    pub(super) failures_in_a_row: u32,
    /// List-changed notices received, and how many of them came before the last listing was asked for.
    pub(super) notices: u64,
    pub(super) notices_served: u64,
    /// When the listing should be read again, if a step needs it then.
    pub(super) stale_at: Option<Instant>,
    /// A step has found the listing stale, and has gone on with it.
    pub(super) renewal_wanted: bool,
    /// A step gave up waiting for a refresh, so that no other waits until one succeeds.
    pub(super) lagging: bool,
    pub(super) cache_warnings: Vec<String>,
    pub(super) listing_warnings: Vec<String>,
    pub(super) refresh_warning: Option<String>,
}

impl State {
    pub(super) fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Starting)
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(self.phase, Phase::Stopped)
    }

    pub(super) fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready(_))
    }

    /// Whether a refresh that covers the first `notices` notices is still to come.
    pub(super) fn owes_refresh(&self, notices: u64) -> bool {
        self.is_ready() && self.notices_served < notices
    }

    /// Ends a listing, good or bad, and says when the next is due.
    pub(super) fn stale_after(&mut self, at: Option<Instant>) {
        (self.stale_at, self.renewal_wanted) = (at, false);
    }

    pub(super) fn fail(&mut self, why: String) {
        if self.is_starting() || self.is_ready() {
            self.phase = Phase::Down;
            self.failure = Some(Failure { why, at: Instant::now() });
            self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        }
    }

    /// How long until it may be started again, if at least `min_pause` must pass after a failure.
    pub(super) fn backoff(&self, min_pause: Duration) -> Duration {
        let Some(failure) = &self.failure else { return Duration::ZERO };
        let pause = match self.failures_in_a_row.checked_sub(FREE_FAILURES + 1) {
            Some(earlier) => RESTARTS.wait(earlier),
            None => Duration::ZERO,
        };
        pause.max(min_pause).saturating_sub(failure.at.elapsed())
    }

    pub(super) fn warnings(&self, name: &str) -> Vec<String> {
        let trouble = match (&self.failure, &self.offer) {
            _ if self.is_stopped() => None,
            (Some(Failure { why, .. }), Some(_)) => Some(format!(
                "MCP server `{name}` {why}. Its last known tools stay, and a call to one starts it again"
            )),
            (Some(Failure { why, .. }), None) => Some(format!("MCP server `{name}` {why}")),
            (None, None) if self.is_starting() => Some(format!(
                "MCP server `{name}` is still starting; its tools are added when it has listed them"
            )),
            (None, _) => None,
        };
        let notes = self.cache_warnings.iter().chain(&self.listing_warnings).chain(&self.refresh_warning);
        trouble.into_iter().chain(notes.map(|note| format!("MCP server `{name}`: {note}"))).collect()
    }
}
