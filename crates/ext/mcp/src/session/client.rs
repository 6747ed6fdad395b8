//! Requests and their cancellation: `rmcp`'s service, on either transport.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, pending, ready};
use rmcp::model::{
    CancelledNotificationParam, ClientJsonRpcMessage, ClientRequest, CustomRequest, JsonRpcMessage,
    RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RunningService, serve_directly};
use rmcp::transport::Transport;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::handshake::{STATELESS, request_meta};
use super::http::Http;
use super::inbox::Inbox;
use super::remote::Remote;
use super::stdio::{self, Stdio};
use super::{Endpoint, OnProgress, OnToolsChanged, Project, SessionError, lock};

const CLOSED: &str = "the connection was closed";
/// How often a server may hand back its state and ask to be called again.
const MAX_ROUNDS: u32 = 10;

/// What travels beside a request.
#[derive(Clone, Default)]
pub(super) struct Extras {
    pub(super) progress: Option<OnProgress>,
    pub(super) headers: Vec<(String, String)>,
    /// Where the calling thread works.
    pub(super) folder: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) enum Link {
    Stdio(Arc<Stdio>),
    Http(Arc<Http>),
}

pub(super) struct Client {
    pub(super) inbox: Arc<Inbox>,
    pub(super) link: Link,
    /// The revision in use, or the one on offer.
    version: Arc<Mutex<Option<&'static str>>>,
    service: RunningService<RoleClient, Project>,
    tasks: Mutex<JoinSet<()>>,
}

impl Client {
    pub(super) fn connect(
        endpoint: &Endpoint,
        project: &Project,
        limit: usize,
        changed: OnToolsChanged,
        last_stderr: super::LastStderr,
    ) -> Result<Self, String> {
        let (sender, incoming) = mpsc::unbounded_channel();
        let inbox = |secrets| Arc::new(Inbox::new(limit, secrets, changed, last_stderr, sender));
        let version = Arc::default();
        let mut tasks = JoinSet::new();
        let (inbox, link) = match endpoint {
            Endpoint::Stdio { command, args, env, pass_env, cwd } => {
                let inbox = inbox(stdio::secrets(env, pass_env));
                let command = stdio::command(command, args, env, pass_env, cwd.as_deref(), &project.folder)?;
                let stdio = Stdio::start(command, &inbox, &mut tasks)?;
                (inbox, Link::Stdio(Arc::new(stdio)))
            }
            Endpoint::Http { url, bearer_token_env_var, headers, env_headers } => {
                let remote = Remote::new(url, bearer_token_env_var.as_deref(), headers, env_headers)?;
                let inbox = inbox(remote.secrets.clone());
                let http = Http::new(remote, Arc::clone(&inbox), Arc::clone(&version));
                (inbox, Link::Http(Arc::new(http)))
            }
        };
        let wire = Wire {
            inbox: Arc::clone(&inbox),
            link: link.clone(),
            version: Arc::clone(&version),
            capabilities: project.capabilities(),
            incoming,
        };
        Ok(Self {
            inbox,
            link,
            version,
            service: serve_directly(project.clone(), wire, None),
            tasks: Mutex::new(tasks),
        })
    }

    pub(super) fn project(&self) -> &Project {
        self.service.service()
    }

    pub(super) fn is_http(&self) -> bool {
        matches!(self.link, Link::Http(_))
    }

    pub(super) fn set_version(&self, version: &'static str) {
        *lock(&self.version) = Some(version);
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Runs a task for as long as the connection lasts.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let inbox = Arc::clone(&self.inbox);
        lock(&self.tasks).spawn(async move {
            tokio::select! { () = task => {}, _ = inbox.closed() => {} }
        });
    }

    /// Asks until the result is final.
    pub(super) async fn complete(
        &self,
        method: &str,
        mut params: Value,
        extras: Extras,
    ) -> Result<Value, SessionError> {
        for round in 0..MAX_ROUNDS {
            let result = match request(self.peer(), method, params.clone(), extras.clone()).await {
                Err(SessionError::NotSent(why)) if round > 0 => Err(SessionError::Lost(why)),
                result => result,
            }?;
            match &result["resultType"] {
                // Revisions before 2026 have no such field.
                kind if kind.is_null() || kind == "complete" => return Ok(result),
                kind if kind == "input_required" => {}
                kind => {
                    return Err(SessionError::Lost(format!(
                        "the server answered with the resultType {}, which is not supported, and not with a result",
                        self.inbox.quote(&kind.to_string())
                    )));
                }
            }
            let asks = result["inputRequests"].as_object().filter(|asks| !asks.is_empty());
            let answers = asks.and_then(|asks| self.project().answers(asks, extras.folder.as_deref()));
            let state = result.get("requestState").filter(|state| state.is_string());
            if answers.is_none() && (asks.is_some() || state.is_none()) {
                return Err(SessionError::Rpc(
                    "the server needs more input to finish (input_required), which is not supported; \
                     give everything in the arguments, or use another tool"
                        .into(),
                ));
            }
            if let Some(params) = params.as_object_mut() {
                for (key, value) in [("inputResponses", answers), ("requestState", state.cloned())] {
                    match value {
                        Some(value) => params.insert(key.into(), value),
                        None => params.remove(key),
                    };
                }
            }
            tokio::time::sleep(Duration::from_millis(50) * round).await;
        }
        Err(SessionError::Rpc(format!("the server still answered input_required after {MAX_ROUNDS} rounds")))
    }

    pub(super) async fn close(&self) {
        let was_open = self.inbox.why_closed().is_none();
        // Cancellations of calls that were just dropped go out first.
        tokio::task::yield_now().await;
        self.inbox.close(CLOSED);
        match &self.link {
            Link::Stdio(stdio) => stdio.stop().await,
            Link::Http(http) if was_open => http.end_session().await,
            Link::Http(_) => {}
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.inbox.close(CLOSED);
        if let Link::Stdio(stdio) = &self.link {
            stdio.kill();
        }
    }
}

/// One round trip. Dropping the future cancels it.
pub(super) async fn request(
    peer: &Peer<RoleClient>,
    method: &str,
    params: Value,
    extras: Extras,
) -> Result<Value, SessionError> {
    let mut request = CustomRequest::new(method, Some(params));
    request.extensions.insert(extras);
    let sent =
        peer.send_cancellable_request(ClientRequest::CustomRequest(request), PeerRequestOptions::default());
    let mut handle = sent.await.map_err(|_| SessionError::NotSent(CLOSED.into()))?;
    // An opening request must not be cancelled.
    let id = Some(handle.id.clone()).filter(|_| !matches!(method, "initialize" | "server/discover"));
    let mut guard = CancelOnDrop { id, peer, runtime: Handle::current() };
    let reply = (&mut handle.rx).await.ok();
    guard.id = None;
    match reply {
        Some(Ok(ServerResult::CustomResult(result))) if result.0.is_object() => Ok(result.0),
        Some(Ok(_)) => {
            Err(SessionError::Rpc(format!("the server's result for {method} is not a JSON object")))
        }
        Some(Err(ServiceError::TransportSend(failure))) => Err(match failure.error.downcast() {
            Ok(error) => *error,
            Err(error) => SessionError::Lost(error.to_string()),
        }),
        Some(Err(_)) | None => Err(SessionError::Lost(CLOSED.into())),
    }
}

struct CancelOnDrop<'a> {
    id: Option<RequestId>,
    peer: &'a Peer<RoleClient>,
    runtime: Handle,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take() {
            let notice = CancelledNotificationParam::new(Some(id), Some("the client no longer waits".into()));
            let peer = self.peer.clone();
            self.runtime.spawn(async move { peer.notify_cancelled(notice).await });
        }
    }
}

struct Wire {
    inbox: Arc<Inbox>,
    link: Link,
    version: Arc<Mutex<Option<&'static str>>>,
    capabilities: Value,
    incoming: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
}

impl Wire {
    /// A request's future lasts until it is answered, because failing is how `rmcp` learns that it was not.
    fn dispatch(&self, item: &ClientJsonRpcMessage) -> BoxFuture<'static, Result<(), SessionError>> {
        let mut message = json!(item);
        let stateless = *lock(&self.version) == Some(STATELESS);
        let (JsonRpcMessage::Request(request), Some(id)) = (item, message["id"].as_i64()) else {
            if message["method"] == "notifications/cancelled" {
                let running = message["params"]["requestId"].as_i64().is_some_and(|id| self.inbox.forget(id));
                // Forgetting closes the response stream, which is how stateless HTTP cancels.
                if !running || (stateless && matches!(self.link, Link::Http(_))) {
                    return ready(Ok(())).boxed();
                }
            }
            return self.transmit(message, None, Vec::new());
        };
        let extras = match &request.request {
            ClientRequest::CustomRequest(custom) => custom.extensions.get::<Extras>().cloned(),
            _ => None,
        };
        let Extras { progress, headers, .. } = extras.unwrap_or_default();
        let with_meta = stateless || message["method"] == "server/discover";
        let mut meta = if with_meta { request_meta(&self.capabilities) } else { Value::Null };
        if progress.is_some() {
            meta["progressToken"] = id.into();
        }
        if let Some(params) = message["params"].as_object_mut() {
            match meta {
                Value::Null => params.remove("_meta"),
                meta => params.insert("_meta".into(), meta),
            };
        }
        let failure = self.inbox.register(id, progress);
        let exchange = self.transmit(message, Some(id), headers);
        let inbox = Arc::clone(&self.inbox);
        let exchange = async move {
            if let Err(error) = exchange.await {
                inbox.fail(id, error);
            }
            pending().await
        };
        async move {
            tokio::select! {
                biased;
                failure = failure => failure.map_or(Ok(()), Err),
                never = exchange => never,
            }
        }
        .boxed()
    }

    fn transmit(
        &self,
        message: Value,
        id: Option<i64>,
        headers: Vec<(String, String)>,
    ) -> BoxFuture<'static, Result<(), SessionError>> {
        match &self.link {
            Link::Stdio(stdio) => {
                stdio.send(&message, id);
                ready(Ok(())).boxed()
            }
            Link::Http(http) => Arc::clone(http).post(message, id, headers).boxed(),
        }
    }
}

impl Transport<RoleClient> for Wire {
    type Error = SessionError;

    fn send(
        &mut self,
        item: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), SessionError>> + Send + 'static {
        self.dispatch(&item)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), SessionError> {
        self.inbox.close(CLOSED);
        Ok(())
    }
}
