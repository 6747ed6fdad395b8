//! Agrees on a revision, and arranges to hear of list changes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientNotification, InitializedNotification};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use toolyard_retry::Backoff;

use super::SessionError;
use super::client::{Client, Extras, Link, request};

pub(super) const STATELESS: &str = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
const STATEFUL: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// How long discovery has to itself. A later answer still counts if `initialize` is refused.
const HEAD_START: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSES: Backoff = Backoff::new(Duration::from_millis(250), LONGEST_PAUSE);

pub(super) struct Greeting {
    pub(super) version: &'static str,
    pub(super) instructions: Option<String>,
    pub(super) capabilities: Value,
}

impl Greeting {
    fn new(version: &'static str, result: &Value) -> Self {
        let instructions = result["instructions"].as_str().map(str::to_owned);
        Self { version, instructions, capabilities: result["capabilities"].clone() }
    }

    pub(super) fn announces_changes(&self) -> bool {
        self.capabilities["tools"]["listChanged"] == true
    }
}

fn client_info() -> Value {
    json!({ "name": "toolyard", "version": env!("CARGO_PKG_VERSION") })
}

/// What every stateless request carries.
pub(super) fn request_meta(capabilities: &Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientInfo": client_info(),
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

pub(super) async fn open(connect: impl Fn() -> Result<Client, String>) -> Result<(Client, Greeting), String> {
    let mut client = connect()?;
    let mut greeting = negotiate(&client).await;
    let saw_discovery = matches!(&client.link, Link::Stdio(stdio) if stdio.has_read());
    if greeting.is_err() && saw_discovery && client.inbox.why_closed().is_some() {
        // Some older servers exit when the first message is anything but `initialize`.
        client = connect()?;
        greeting = initialize(&client).await;
    }
    let greeting = greeting.map_err(|error| error.to_string())?;
    client.set_version(greeting.version);
    let announces_changes = greeting.announces_changes();
    if greeting.version != STATELESS {
        let done = ClientNotification::InitializedNotification(InitializedNotification::default());
        // If the server minds, the next request says so.
        let _ = client.peer().send_notification(done).await;
        if let Link::Http(http) = &client.link {
            let (opened, is_open) = tokio::sync::oneshot::channel();
            client.spawn(Arc::clone(http).listen(opened));
            if announces_changes {
                let _ = timeout(HEAD_START, is_open).await;
            }
        }
    } else if announces_changes {
        subscribe(&client).await;
    }
    Ok((client, greeting))
}

async fn negotiate(client: &Client) -> Result<Greeting, SessionError> {
    let mut discovery = pin!(discover(client));
    match timeout(HEAD_START, &mut discovery).await {
        Ok(Some(greeting)) => return Ok(greeting),
        Ok(None) => return initialize(client).await,
        Err(_) => {}
    }
    let mut fallback = pin!(initialize(client));
    // A server of both kinds may commit to `initialize` once it has seen it, so that answer wins.
    tokio::select! {
        biased;
        initialized = &mut fallback => match initialized {
            Ok(greeting) => Ok(greeting),
            Err(error) => timeout(HEAD_START * 4, discovery).await.ok().flatten().ok_or(error),
        },
        discovered = &mut discovery => match discovered {
            Some(greeting) => Ok(timeout(HEAD_START, fallback).await.ok().and_then(Result::ok).unwrap_or(greeting)),
            None => fallback.await,
        },
    }
}

async fn discover(client: &Client) -> Option<Greeting> {
    let result = request(client.peer(), "server/discover", json!({}), Extras::default()).await;
    let result = result.inspect_err(|error| tracing::debug!(%error, "MCP discovery failed")).ok()?;
    let supported = result["supportedVersions"].as_array()?.iter().any(|version| version == STATELESS);
    supported.then(|| Greeting::new(STATELESS, &result))
}

async fn initialize(client: &Client) -> Result<Greeting, SessionError> {
    let capabilities = client.project().capabilities();
    let params =
        json!({ "protocolVersion": STATEFUL[0], "capabilities": capabilities, "clientInfo": client_info() });
    let result = request(client.peer(), "initialize", params, Extras::default()).await?;
    let answered = &result["protocolVersion"];
    let version = STATEFUL.into_iter().chain([STATELESS]).find(|known| answered == known).ok_or_else(|| {
        SessionError::Rpc(format!(
            "the server speaks MCP revision {}, which is not supported; use one that speaks {STATELESS}, {}",
            client.inbox.quote(&answered.to_string()),
            STATEFUL.join(", ")
        ))
    })?;
    Ok(Greeting::new(version, &result))
}

/// Keeps a subscription open. Waits briefly for the first, so that no change slips in after the listing.
async fn subscribe(client: &Client) {
    let (peer, inbox) = (client.peer().clone(), Arc::clone(&client.inbox));
    client.spawn(async move {
        let mut pause = Pause::default();
        loop {
            let params = json!({ "notifications": { "toolsListChanged": true } });
            let ended = request(&peer, "subscriptions/listen", params, Extras::default()).await;
            let was_open = inbox.subscribed.send_replace(false);
            if let (Err(SessionError::Rpc(why)), false) = (ended, was_open) {
                tracing::warn!(why, "an MCP server refused to report changes to its tools");
                return;
            }
            pause.wait(None).await;
            if was_open {
                // A change in the gap would otherwise go unnoticed.
                (inbox.on_tools_changed)();
            }
        }
    });
    let _ = timeout(HEAD_START, client.inbox.subscribed.subscribe().wait_for(|open| *open)).await;
}

/// The wait before a stream is opened again. It grows while streams keep ending early.
pub(super) struct Pause {
    earlier: u32,
    since: Instant,
}

impl Default for Pause {
    fn default() -> Self {
        Self { earlier: 0, since: Instant::now() }
    }
}

impl Pause {
    pub(super) async fn wait(&mut self, requested: Option<Duration>) {
        if self.since.elapsed() > LONGEST_PAUSE {
            self.earlier = 0;
        }
        let own = PAUSES.wait(self.earlier);
        sleep(requested.map_or(own, |requested| requested.max(own / 8))).await;
        *self = Self { earlier: self.earlier.saturating_add(1), since: Instant::now() };
    }
}
