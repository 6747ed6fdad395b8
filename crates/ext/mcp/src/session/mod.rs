//! One live connection to one server.
//!
//! `rmcp` numbers requests, pairs them with replies and answers the server's own requests. The transports are
//! ours, because `rmcp`'s parse results into its types, which loses unknown fields and lets one malformed tool
//! fail a listing.

mod client;
mod handshake;
mod http;
mod inbox;
mod lines;
mod listing;
mod mend;
mod param_headers;
mod remote;
mod roots;
mod stdio;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use self::client::{Client, Extras};
use self::handshake::Greeting;
pub(crate) use self::listing::Listed;
use self::param_headers::ParamHeaders;
pub(crate) use self::roots::Project;
use crate::tools::ResourceRequest;

pub(crate) type OnToolsChanged = Arc<dyn Fn() + Send + Sync>;
pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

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
        url: String,
        bearer_token_env_var: Option<String>,
        headers: Vec<(String, String)>,
        env_headers: Vec<(String, String)>,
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
}

/// Dropping it ends the child's process group at once, with or without a runtime.
pub(crate) struct Session {
    client: Client,
    greeting: Greeting,
    param_headers: Mutex<HashMap<String, ParamHeaders>>,
}

impl Session {
    /// Has no deadline of its own. The error is one line.
    pub(crate) async fn open(
        endpoint: &Endpoint,
        project: &Project,
        max_message_bytes: usize,
        on_tools_changed: OnToolsChanged,
        last_stderr: &LastStderr,
    ) -> Result<Self, String> {
        let connect = || {
            Client::connect(
                endpoint,
                project,
                max_message_bytes,
                Arc::clone(&on_tools_changed),
                last_stderr.clone(),
            )
        };
        let (client, greeting) = handshake::open(connect).await?;
        Ok(Self { client, greeting, param_headers: Mutex::default() })
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.greeting.instructions.clone()
    }

    pub(crate) fn protocol_version(&self) -> String {
        self.greeting.version.to_owned()
    }

    pub(crate) fn has_resources(&self) -> bool {
        self.greeting.capabilities["resources"].is_object()
    }

    pub(crate) fn announces_changes(&self) -> bool {
        self.greeting.announces_changes()
    }

    pub(crate) async fn list_tools(&self) -> Result<Listed, SessionError> {
        let mut listed = match listing::tools(&self.client).await {
            // Some servers list tools without declaring any, so all are asked.
            Err(SessionError::Rpc(_)) if self.greeting.capabilities["tools"].is_null() => Listed::default(),
            listed => listed?,
        };
        if self.client.is_http() && self.greeting.version == handshake::STATELESS {
            *lock(&self.param_headers) = param_headers::sift(&mut listed.tools, &mut listed.warnings);
        }
        Ok(listed)
    }

    /// Dropping the future cancels the call at the server.
    pub(crate) async fn call_tool(
        &self,
        name: &str,
        arguments: Value,
        progress: OnProgress,
        folder: Option<PathBuf>,
    ) -> Result<Value, SessionError> {
        let headers = lock(&self.param_headers).get(name).map(|headers| headers.of(&arguments));
        let extras = Extras { progress: Some(progress), headers: headers.unwrap_or_default(), folder };
        self.client.complete("tools/call", json!({ "name": name, "arguments": arguments }), extras).await
    }

    pub(crate) async fn resource(&self, request: ResourceRequest) -> Result<Value, SessionError> {
        let (method, params) = match request {
            ResourceRequest::List { cursor } => ("resources/list", listing::page(cursor)),
            ResourceRequest::Templates { cursor } => ("resources/templates/list", listing::page(cursor)),
            ResourceRequest::Read { uri } => ("resources/read", json!({ "uri": uri })),
        };
        self.client.complete(method, params, Extras::default()).await
    }

    /// Notes that a call has heard nothing for `idle`. A server that spoke of other calls meanwhile is only busy.
    pub(crate) fn call_timed_out(&self, idle: Duration) {
        self.client.inbox.suspect_if_silent_for(idle);
    }

    /// Ends the connection if the server has been silent since a call timed out, and stays so for `limit` when asked.
    pub(crate) async fn close_if_hung(&self, limit: Duration) {
        let inbox = &self.client.inbox;
        if !inbox.is_suspect() {
            return;
        }
        // The stateless revision has no `ping`.
        let method = if self.greeting.version == handshake::STATELESS { "server/discover" } else { "ping" };
        let asking = client::request(self.client.peer(), method, json!({}), Extras::default());
        if timeout(limit, asking).await.is_err() && inbox.is_suspect() {
            inbox.close("the server has stopped answering");
        }
    }

    /// Waits for the connection to end, and says why it did.
    pub(crate) async fn closed(&self) -> String {
        self.client.inbox.closed().await
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.client.inbox.why_closed().is_some()
    }

    /// Gives the server a moment to stop in good order.
    pub(crate) async fn close(&self) {
        self.client.close().await;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
