//! One live connection to one server.
//!
//! Messages stay JSON text from the socket to the tool's output. A library that parses them into trees would sort
//! their keys, round their numbers, and take as much memory as the server likes.

mod client;
mod error;
mod handshake;
mod http;
mod inbox;
mod incoming;
mod limits;
mod lines;
mod listeners;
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
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::Json;
use toolyard_extension_api::telemetry::McpSession;

use self::client::Client;
pub(crate) use self::error::SessionError;
use self::handshake::Greeting;
pub(crate) use self::limits::Limits;
pub(crate) use self::listeners::{LastStderr, OnProgress, OnToolsChanged};
pub(crate) use self::listing::Listed;
use self::param_headers::{ParamHeaders, encode};
use self::revision::STATELESS;
pub(crate) use self::roots::Project;
use self::wire::Extras;
use crate::elicitation::Asker;
use crate::endpoint::Endpoint;
use crate::json::off_worker;
use crate::tools::ResourceRequest;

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
