//! Calls to a server: waiting for it, restarting it, and ending each by a deadline.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::{Environments, Json, Progress, ToolInvocation, async_trait};

use super::state::{Phase, State};
use super::{LISTING_WAIT, Server};
use crate::elicitation::Asker;
use crate::session::{self, Session, SessionError};
use crate::tools::{Peer, ResourceRequest};

const SHUT_DOWN: &str = "the server has been shut down";
const MAY_HAVE_RUN: &str = "The call may have run, so check its effect before you repeat it";

/// Weak, because the server holds the tools that hold this.
struct Link(Weak<Server>);

enum Request<'a> {
    Tool { name: &'a str, arguments: Json },
    Resource(ResourceRequest),
}

#[async_trait]
impl Peer for Link {
    async fn call_tool(&self, call: &ToolInvocation, name: &str, arguments: Json) -> Result<Json, String> {
        self.0.upgrade().ok_or(SHUT_DOWN)?.call(call, Request::Tool { name, arguments }).await
    }

    async fn request(&self, call: &ToolInvocation, request: ResourceRequest) -> Result<Json, String> {
        self.0.upgrade().ok_or(SHUT_DOWN)?.call(call, Request::Resource(request)).await
    }
}

impl Server {
    pub(crate) fn peer(self: &Arc<Self>) -> Arc<dyn Peer> {
        Arc::new(Link(Arc::downgrade(self)))
    }

    /// Dropping the exchange, which each other branch does, sends the server a cancel.
    async fn call(self: &Arc<Self>, call: &ToolInvocation, request: Request<'_>) -> Result<Json, String> {
        tokio::select! {
            biased;
            () = call.cancellation().cancelled() => Err("the call was cancelled".into()),
            () = self.until(State::is_stopped) => Err(SHUT_DOWN.into()),
            result = self.exchange(call, &request) => result,
        }
    }

    async fn exchange(
        self: &Arc<Self>,
        call: &ToolInvocation,
        request: &Request<'_>,
    ) -> Result<Json, String> {
        let mut resent = false;
        loop {
            let session = call.untimed(self.session()).await?;
            call.untimed(session.close_if_hung(self.settings.startup_timeout)).await;
            call.thread().add_secrets(self.settings.tokens());
            let result = self.send(&session, call, request).await;
            // The call may have renewed them.
            call.thread().add_secrets(self.settings.tokens());
            let closed = session.is_closed();
            if matches!(result, Ok(_) | Err(SessionError::Rpc(_) | SessionError::Unreadable(_)))
                && self.state.borrow().failures_in_a_row > 0
            {
                self.update(|state| state.failures_in_a_row = 0);
            }
            match result {
                Ok(result) => return Ok(result),
                // Only a request that certainly did not run goes to a new connection.
                Err(SessionError::NotSent(_)) if closed && !resent => resent = true,
                Err(SessionError::NotSent(why) | SessionError::Rpc(why) | SessionError::Demand(why, _)) => {
                    return Err(why);
                }
                Err(error @ SessionError::Unreadable(_)) => return Err(error.to_string()),
                Err(SessionError::Lost(why)) if matches!(request, Request::Resource(_)) => return Err(why),
                Err(SessionError::Lost(why)) => {
                    return Err(format!("{}. {MAY_HAVE_RUN}", why.trim_end_matches('.')));
                }
            }
        }
    }

    /// A request that belongs to no call, and changes nothing.
    pub(crate) async fn for_host<Answer: Future<Output = Result<Json, SessionError>>>(
        self: &Arc<Self>,
        request: impl Fn(Arc<Session>) -> Answer,
    ) -> Result<Json, String> {
        let (limit, mut resent) = (self.settings.tool_timeout, false);
        loop {
            let session = self.session().await?;
            match timeout(limit, request(Arc::clone(&session))).await {
                Ok(Err(_)) if session.is_closed() && !resent => resent = true,
                Ok(result) => return result.map_err(|error| error.to_string()),
                Err(_) => return Err(format!("timed out after {} s", limit.as_secs_f64())),
            }
        }
    }

    /// The live connection. Starts one if there is none, and waits for it.
    async fn session(self: &Arc<Self>) -> Result<Arc<Session>, String> {
        let connecting = async {
            // A death that the connection's task has not seen yet must not cost this call.
            self.until(|state| !matches!(&state.phase, Phase::Ready(session) if session.is_closed())).await;
            self.notice_login().await;
            self.connect(Duration::ZERO);
            self.settled().await;
        };
        // The connection has its own deadline, but may be stuck on the disk, in the host's filter or on an idle runtime.
        let limit = self.settings.startup_timeout.saturating_add(LISTING_WAIT);
        timeout(limit, connecting).await.map_err(|_| "timed out while the server was starting")?;
        let state = self.state.borrow();
        match (&state.phase, &state.failure) {
            (Phase::Ready(session), _) => Ok(Arc::clone(session)),
            (_, Some(failure)) => Err(match state.backoff(Duration::ZERO) {
                Duration::ZERO => format!("the server {}", failure.why),
                pause => format!(
                    "the server {}. It has failed {} times in a row; try again in {} s",
                    failure.why,
                    state.failures_in_a_row,
                    pause.as_secs_f64().ceil()
                ),
            }),
            (_, None) => Err(SHUT_DOWN.into()),
        }
    }

    async fn send(
        &self,
        session: &Session,
        call: &ToolInvocation,
        request: &Request<'_>,
    ) -> Result<Json, SessionError> {
        let (watch, asker) = (Watch::new(call), Asker::new(call, &self.settings.name));
        let answer = async {
            match request {
                Request::Tool { name, arguments } => {
                    let folder =
                        Environments::for_call(call, None).map(|environment| environment.cwd().to_owned());
                    // That of another machine would mean nothing to the server.
                    let folder = folder.ok().filter(|folder| folder.is_dir());
                    session
                        .call_tool(name, arguments.clone(), watch.reporter(), folder, Arc::clone(&asker))
                        .await
                }
                Request::Resource(request) if session.has_resources() => {
                    session.resource(request.clone(), Arc::clone(&asker)).await
                }
                Request::Resource(ResourceRequest::List { .. }) => Ok(json!({ "resources": [] }).into()),
                Request::Resource(ResourceRequest::Templates { .. }) => {
                    Ok(json!({ "resourceTemplates": [] }).into())
                }
                Request::Resource(ResourceRequest::Read { .. }) => {
                    Err(SessionError::NotSent("the server offers no resources".into()))
                }
            }
        };
        let (idle, hard) = (self.settings.tool_timeout, self.settings.hard_limit());
        let silence = async {
            loop {
                tokio::select! { biased; () = watch.alive.notified() => {}, () = asker.elapse(idle) => break }
            }
        };
        let late = |limit: Duration, what: &str| {
            Err(SessionError::Lost(format!("timed out after {} s {what}", limit.as_secs_f64())))
        };
        tokio::select! {
            biased;
            result = answer => result,
            () = asker.elapse(hard) => late(hard, "in all, the most that a call to this server may take"),
            () = silence => {
                session.call_timed_out(idle);
                late(idle, "without an answer or progress")
            }
        }
    }
}

/// Follows a call's progress for as long as the call lasts.
///
/// It then takes the call back from the connection's task. The call's thread may be the last owner of a tenant's
/// servers, and that task must not end itself.
struct Watch {
    call: Arc<Mutex<Option<ToolInvocation>>>,
    alive: Arc<Notify>,
}

impl Watch {
    fn new(call: &ToolInvocation) -> Self {
        Self { call: Arc::new(Mutex::new(Some(call.clone()))), alive: Arc::default() }
    }

    /// Tells the host of progress, and `alive` too.
    fn reporter(&self) -> session::OnProgress {
        let (call, alive) = (Arc::clone(&self.call), Arc::clone(&self.alive));
        Arc::new(move |report| {
            let Some(call) = &*lock(&call) else { return };
            alive.notify_one();
            let mut progress = Progress::new(report.progress);
            progress.total = report.total;
            progress.message = report.message;
            call.emit(progress);
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.call).take();
    }
}
