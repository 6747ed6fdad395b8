//! The life of one connection: open, list, follow list changes, end.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::Server;
use super::state::{Offer, Phase};
use crate::cache::{self, Fingerprint};
use crate::paths::NEEDS_CWD;
use crate::session::{Listed, Session};
use crate::tools::{Listing, ServerTools};

/// A connection that lasted this long wipes out earlier failures.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);
/// The time between refreshes that no step waits for, since a server may answer each listing with a notice.
const REFRESH_PAUSE: Duration = Duration::from_secs(1);
/// The least that a listing is kept, since many servers state a `ttlMs` of 0.
const SHORTEST_TTL: Duration = Duration::from_secs(5);
/// The same where there is less to gain: the server announces changes, states no `ttlMs`, or has just failed to list.
const RELAXED_TTL: Duration = Duration::from_secs(60);

/// Marks the server as down however the task ends, so that nobody waits for it in vain.
struct Running(Arc<Server>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.update(|state| state.fail("lost its connection: the task that ran it has ended".into()));
    }
}

pub(super) fn run(server: Arc<Server>) -> impl Future<Output = ()> + Send {
    let running = Running(server);
    async move {
        let why = running.0.serve().await;
        running.0.update(|state| state.fail(why));
        drop(running);
    }
}

/// A listing as it came.
struct Fetched {
    listing: Listing,
    warnings: Vec<String>,
    stale_at: Option<Instant>,
}

impl Server {
    /// Returns why the connection ended, as words that follow the server's name.
    async fn serve(self: &Arc<Self>) -> String {
        let ((), opened) = tokio::join!(self.load_cache(), self.open());
        let (session, fetched, notices) = match opened {
            Ok(opened) => opened,
            Err(why) if self.settings.names_project_file() => {
                return format!("did not start: {why}; {NEEDS_CWD}");
            }
            Err(why) => return format!("did not start: {why}"),
        };
        self.settings.keeper().inspect(|keeper| keeper.accepted());
        let is_first = !self.state.borrow().confirmed;
        if let Err(why) = self.adopt(fetched, is_first).await {
            return format!("did not start: {why}");
        }
        self.update(|state| {
            if state.is_starting() {
                state.phase = Phase::Ready(Arc::clone(&session));
                state.confirmed = true;
                state.failure = None;
                state.notices_served = notices;
                state.lagging = false;
                state.refresh_warning = None;
            }
        });
        let since = Instant::now();
        let why = tokio::select! {
            why = session.closed() => why,
            never = self.follow_changes(&session) => match never {},
        };
        if since.elapsed() >= HEALTHY_AFTER {
            self.update(|state| state.failures_in_a_row = 0);
        }
        format!("lost its connection: {why}")
    }

    /// Also returns how many notices the listing covers.
    async fn open(self: &Arc<Self>) -> Result<(Arc<Session>, Fetched, u64), String> {
        let server = Arc::downgrade(self);
        let on_change = Arc::new(move || {
            if let Some(server) = server.upgrade() {
                server.state.send_modify(|state| state.notices += 1);
            }
        });
        let mut stage = "answer";
        let stderr = crate::session::LastStderr::default();
        let opening = async {
            let session = Session::open(
                &self.settings.endpoint,
                &self.settings.project,
                self.common.limits,
                on_change,
                &stderr,
            )
            .await?;
            stage = "list its tools";
            let notices = self.state.borrow().notices;
            let fetched = fetch(&session).await?;
            Ok((Arc::new(session), fetched, notices))
        };
        let limit = self.settings.startup_timeout;
        let opened = timeout(limit, opening).await;
        opened.unwrap_or_else(|_| {
            let said = match stderr.borrow().as_str() {
                "" => String::new(),
                last => format!("; its stderr ended: {last}"),
            };
            Err(format!(
                "it timed out, as it did not {stage} within {} s; raise its start-up timeout if it is only slow{said}",
                limit.as_secs_f64()
            ))
        })
    }

    async fn follow_changes(self: &Arc<Self>, session: &Session) -> std::convert::Infallible {
        let limit = self.settings.startup_timeout;
        loop {
            self.until(|state| state.owes_refresh(state.notices) || state.renewal_wanted).await;
            let (notices, announced) = {
                let state = self.state.borrow();
                (state.notices, state.owes_refresh(state.notices))
            };
            let fetched = tokio::select! {
                fetched = timeout(limit, fetch(session)) => fetched,
                // A step waits for an announced change, and must not wait for a renewal before it.
                () = self.until(|state| state.owes_refresh(state.notices)), if !announced => continue,
            };
            let refreshed = match fetched {
                Ok(Ok(fetched)) => self.adopt(fetched, announced).await,
                Ok(Err(why)) => Err(why),
                Err(_) => Err(format!("no answer within {} s", limit.as_secs_f64())),
            };
            self.update(|state| {
                state.notices_served = notices;
                state.lagging &= refreshed.is_err();
                if refreshed.is_err() {
                    state.stale_after(Instant::now().checked_add(RELAXED_TTL));
                }
                let what = if announced {
                    "changed tools could not be listed"
                } else {
                    "tools could not be listed again"
                };
                state.refresh_warning =
                    refreshed.err().map(|why| format!("its {what}, so the previous ones stay: {why}"));
            });
            tokio::select! {
                () = sleep(REFRESH_PAUSE) => {}
                () = self.hurry.notified() => {}
            }
        }
    }

    fn convert(self: &Arc<Self>, listing: Listing, fingerprint: Fingerprint, content: u64) -> Offer {
        let (rules, limit) = (&self.common.rules, self.common.limits.schema_bytes);
        let tools = ServerTools::new(&self.settings, rules, limit, listing, self.peer());
        Offer { tools: Arc::new(tools), fingerprint, content }
    }

    /// Another account may have other tools, so each login has a cache of its own.
    async fn login(&self) -> Option<String> {
        self.settings.keeper()?.stored().await.login
    }

    async fn load_cache(self: &Arc<Self>) {
        let mut loaded = Ok(None);
        let folder = self.common.cache_dir.clone().filter(|_| !self.state.borrow().cache_checked);
        if let Some(folder) = folder {
            let (server, login) = (Arc::clone(self), self.login().await);
            let reading = spawn_blocking(move || {
                let path = cache::path(&folder, &server.settings, login.as_deref());
                let found = cache::read(&path)
                    .map_err(|why| format!("its cached listing {} is ignored, as {why}", path.display()))?;
                Ok(found.map(|(listing, fingerprint)| {
                    let content = listing.content();
                    server.convert(listing, fingerprint, content)
                }))
            });
            loaded = reading
                .await
                .unwrap_or_else(|_| Err(format!("its cached listing is ignored: {UNCONVERTED}")));
        }
        self.update(|state| {
            state.cache_checked = true;
            match loaded {
                Ok(Some(offer)) if state.is_starting() => state.offer = Some(offer),
                Ok(_) => {}
                Err(warning) => state.cache_warnings.push(warning),
            }
        });
    }

    /// Makes a listing the one on offer, and stores it. One that equals the last is neither converted nor stored.
    ///
    /// Some servers shuffle their keys each time, which would cost the provider's cache. So a new order alone counts
    /// only if a change `is_expected`.
    async fn adopt(self: &Arc<Self>, fetched: Fetched, is_expected: bool) -> Result<(), String> {
        let Fetched { listing, warnings, stale_at } = fetched;
        let known = self.state.borrow().offer.as_ref().map(|offer| (offer.fingerprint, offer.content));
        let (server, login) = (Arc::clone(self), self.login().await);
        let converting = spawn_blocking(move || {
            let listing = listing.masked(&server.settings);
            let bytes = cache::encode(&listing);
            let fingerprint = cache::fingerprint(&bytes);
            if known.is_some_and(|(known, _)| known == fingerprint) {
                return (None, None);
            }
            let content = listing.content();
            if !is_expected && known.is_some_and(|(_, known)| known == content) {
                return (None, None);
            }
            let unsaved = server.common.cache_dir.as_ref().and_then(|folder| {
                let error =
                    cache::write(&cache::path(folder, &server.settings, login.as_deref()), &bytes).err()?;
                Some(format!("its listing cannot be cached in {}: {}", folder.display(), error.kind()))
            });
            drop(bytes);
            (Some(server.convert(listing, fingerprint, content)), unsaved)
        });
        let (offer, unsaved) = converting.await.map_err(|_| UNCONVERTED)?;
        self.update(|state| {
            if offer.is_some() && !state.is_stopped() {
                state.offer = offer;
            }
            state.listing_warnings = warnings;
            state.stale_after(stale_at);
            if let Some(warning) = unsaved.filter(|warning| !state.cache_warnings.contains(warning)) {
                state.cache_warnings.push(warning);
            }
        });
        Ok(())
    }
}

const UNCONVERTED: &str = "converting its tools, which runs the host's filter, panicked";

async fn fetch(session: &Session) -> Result<Fetched, String> {
    let Listed { tools, warnings, ttl } =
        session.list_tools().await.map_err(|why| format!("tools/list failed: {why}"))?;
    let fresh_for = match (ttl, session.announces_changes()) {
        (Some(ttl), false) => Some(ttl.max(SHORTEST_TTL)),
        (Some(ttl), true) => Some(ttl.max(RELAXED_TTL)),
        (None, false) => Some(RELAXED_TTL),
        (None, true) => None,
    };
    let stale_at = fresh_for.and_then(|time| Instant::now().checked_add(time));
    Ok(Fetched { listing: Listing { instructions: session.instructions(), tools }, warnings, stale_at })
}
