//! One live connection to one server.
//!
//! Messages stay JSON text from the socket to the tool's output. A library that parses them into trees would sort
//! their keys, round their numbers, and take as much memory as the server likes.

mod client;
mod handshake;
mod http;
mod inbox;
mod incoming;
mod lines;
mod listing;
mod outgoing;
mod outline;
mod param_headers;
mod pause;
mod prune;
mod questions;
mod revision;
mod roots;
mod stdio;
mod wire;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::timeout;
use toolyard_extension_api::Json;
use toolyard_extension_api::telemetry::McpSession;

use self::client::Client;
use self::handshake::Greeting;
pub(crate) use self::listing::Listed;
use self::param_headers::{ParamHeaders, encode};
use self::revision::STATELESS;
pub(crate) use self::roots::Project;
use self::wire::Extras;
use crate::auth::Keeper;
use crate::elicitation::Asker;
use crate::json::off_worker;
use crate::remote::Address;
use crate::tools::ResourceRequest;

pub(crate) type OnToolsChanged = Arc<dyn Fn() + Send + Sync>;
pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// The most that a server may send.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) message_bytes: usize,
    pub(crate) message_values: usize,
    pub(crate) schema_bytes: usize,
}

/// Where a server is. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub(crate) enum Endpoint {
    Stdio {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
        pass_env: Vec<String>,
        cwd: Option<PathBuf>,
    },
    Http {
        address: Address,
        /// There is none if the settings hold a token.
        keeper: Option<Arc<Keeper>>,
    },
}

/// Where a program starts unless it is given a folder: one in which the model cannot leave a module for it to load.
pub(crate) const NEUTRAL_FOLDER: &str = "/";

/// The end of a program's stderr, without secrets. It outlives a connection that is given up.
pub(crate) type LastStderr = tokio::sync::watch::Sender<String>;

pub(crate) struct Progress {
    pub(crate) progress: f64,
    pub(crate) total: Option<f64>,
    pub(crate) message: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SessionError {
    /// The request certainly did not run.
    #[error("{0}")]
    NotSent(String),
    /// The request may have run.
    #[error("{0}")]
    Lost(String),
    /// The server answered, with an error or with something unusable.
    #[error("{0}")]
    Rpc(String),
    /// The server answered with this JSON-RPC error, which says what must come before another try.
    #[error("{0}")]
    Demand(String, Json),
    /// The server answered, past a limit or with broken JSON.
    #[error("the server's reply {0}")]
    Unreadable(String),
}

/// Dropping it ends the child's process group at once, with or without a runtime.
pub(crate) struct Session {
    client: Client,
    greeting: Greeting,
    param_headers: Mutex<HashMap<String, Arc<ParamHeaders>>>,
    _measured: McpSession,
}

impl Session {
    /// Has no deadline of its own. The error is one line.
    pub(crate) async fn open(
        endpoint: &Endpoint,
        project: &Project,
        limits: Limits,
        on_tools_changed: OnToolsChanged,
        last_stderr: &LastStderr,
    ) -> Result<Self, String> {
        let connect =
            || Client::connect(endpoint, project, limits, Arc::clone(&on_tools_changed), last_stderr.clone());
        let (client, greeting) = handshake::open(connect).await?;
        let _measured = McpSession::begin(client.wire.peer());
        Ok(Self { client, greeting, param_headers: Mutex::default(), _measured })
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.greeting.instructions.clone()
    }

    pub(crate) fn protocol_version(&self) -> String {
        self.greeting.version.to_owned()
    }

    pub(crate) fn has_resources(&self) -> bool {
        self.greeting.has_resources
    }

    pub(crate) fn announces_changes(&self) -> bool {
        self.greeting.announces_changes
    }

    pub(crate) async fn list_tools(&self) -> Result<Listed, SessionError> {
        let mut listed = match listing::tools(&self.client).await {
            // Some servers list tools without declaring any, so all are asked.
            Err(SessionError::Rpc(_)) if !self.greeting.declares_tools => Listed::default(),
            listed => listed?,
        };
        if self.client.wire.is_http() && self.greeting.version == STATELESS {
            let limit = self.client.inbox().limits.schema_bytes;
            let sifting = off_worker(listed.tools.iter().map(|tool| tool.text().len()).sum(), move || {
                (param_headers::sift(&mut listed.tools, &mut listed.warnings, limit), listed)
            });
            let headers;
            (headers, listed) = sifting.await;
            *lock(&self.param_headers) = headers;
        }
        Ok(listed)
    }

    /// Dropping the future cancels the call at the server.
    pub(crate) async fn call_tool(
        &self,
        name: &str,
        arguments: Json,
        progress: OnProgress,
        folder: Option<PathBuf>,
        asker: Arc<Asker>,
    ) -> Result<Json, SessionError> {
        let mut headers = vec![name_header(name)];
        let marks = lock(&self.param_headers).get(name).cloned();
        if let Some(marks) = marks {
            let arguments = arguments.clone();
            headers.extend(off_worker(arguments.text().len(), move || marks.of(arguments.view())).await);
        }
        let extras = Extras { progress: Some(progress), headers, folder, asker: Some(asker) };
        self.client
            .complete("tools/call", vec![("name", name.into()), ("arguments", arguments)], extras)
            .await
    }

    pub(crate) async fn resource(
        &self,
        request: ResourceRequest,
        asker: Arc<Asker>,
    ) -> Result<Json, SessionError> {
        let mut extras = Extras { asker: Some(asker), ..Extras::default() };
        let (method, params) = match request {
            ResourceRequest::List { cursor } => ("resources/list", listing::page(cursor)),
            ResourceRequest::Templates { cursor } => ("resources/templates/list", listing::page(cursor)),
            ResourceRequest::Read { uri } => {
                extras.headers.push(name_header(&uri));
                ("resources/read", vec![("uri", uri.into())])
            }
        };
        self.client.complete(method, params, extras).await
    }

    pub(crate) async fn list_prompts(self: Arc<Self>, cursor: Option<String>) -> Result<Json, SessionError> {
        if !self.greeting.has_prompts {
            return Ok(Json::empty_object());
        }
        self.client.complete("prompts/list", listing::page(cursor), Extras::default()).await
    }

    pub(crate) async fn get_prompt(
        self: Arc<Self>,
        name: &str,
        arguments: Json,
    ) -> Result<Json, SessionError> {
        let extras = Extras { headers: vec![name_header(name)], ..Extras::default() };
        self.client
            .complete("prompts/get", vec![("name", name.into()), ("arguments", arguments)], extras)
            .await
    }

    /// Notes that a call has heard nothing for `idle`. A server that spoke of other calls meanwhile is only busy.
    pub(crate) fn call_timed_out(&self, idle: Duration) {
        self.client.inbox().suspect_if_silent_for(idle);
    }

    /// Ends the connection if the server has been silent since a call timed out, and stays so for `limit` when asked.
    pub(crate) async fn close_if_hung(&self, limit: Duration) {
        let inbox = self.client.inbox();
        if !inbox.is_suspect() {
            return;
        }
        // The stateless revision has no `ping`.
        let method = if self.greeting.version == STATELESS { "server/discover" } else { "ping" };
        let asking = self.client.wire.request(method, Vec::new(), Extras::default());
        if timeout(limit, asking).await.is_err() && inbox.is_suspect() {
            inbox.close("the server has stopped answering");
        }
    }

    /// Waits for the connection to end, and says why it did.
    pub(crate) async fn closed(&self) -> String {
        self.client.inbox().closed().await
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.inbox().why_closed().is_some()
    }

    /// Gives the server a moment to stop in good order.
    pub(crate) async fn close(&self) {
        self.client.close().await;
    }
}

fn name_header(name: &str) -> (String, String) {
    ("mcp-name".into(), encode(name))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
