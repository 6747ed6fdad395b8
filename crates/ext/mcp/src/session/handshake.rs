//! Agrees on a revision, and arranges to hear of list changes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::{Json, JsonRef};

use super::client::Client;
use super::error::SessionError;
use super::outgoing::Outgoing;
use super::pause::Pause;
use super::revision::{STATEFUL, STATELESS, initialize_params};
use super::wire::{Extras, LISTEN, Link};
use crate::json::{off_worker, pick};

/// How long discovery has to itself. A later answer still counts if `initialize` is refused.
const HEAD_START: Duration = Duration::from_millis(500);

pub(super) struct Greeting {
    pub(super) version: &'static str,
    pub(super) instructions: Option<String>,
    pub(super) declares_tools: bool,
    pub(super) announces_changes: bool,
    pub(super) has_resources: bool,
    pub(super) has_prompts: bool,
}

impl Greeting {
    fn new(version: &'static str, result: JsonRef<'_>) -> Self {
        let [instructions, capabilities] = pick(result, ["instructions", "capabilities"]);
        let [tools, resources, prompts] = pick(capabilities, ["tools", "resources", "prompts"]);
        Self {
            version,
            instructions: instructions.as_str().map(Into::into),
            declares_tools: !tools.is_null(),
            announces_changes: tools.at("listChanged").as_bool() == Some(true),
            has_resources: resources.is_object(),
            has_prompts: prompts.is_object(),
        }
    }
}

pub(super) async fn open(connect: impl Fn() -> Result<Client, String>) -> Result<(Client, Greeting), String> {
    let mut client = connect()?;
    let mut greeting = negotiate(&client).await;
    let saw_discovery = matches!(&client.wire.link, Link::Stdio(stdio) if stdio.has_read());
    if greeting.is_err() && saw_discovery && client.inbox().why_closed().is_some() {
        // Some older servers exit when the first message is anything but `initialize`.
        client = connect()?;
        greeting = initialize(&client).await;
    }
    let greeting = greeting.map_err(|error| error.to_string())?;
    *lock(&client.wire.version) = Some(greeting.version);
    if greeting.version != STATELESS {
        client.wire.tell(Outgoing::notification("notifications/initialized", Vec::new())).await;
        if let Link::Http(http) = &client.wire.link {
            let (opened, is_open) = tokio::sync::oneshot::channel();
            client.spawn(Arc::clone(http).listen(opened));
            // Servers ask their questions on this stream too, and drop what they send before it is open.
            let _ = timeout(HEAD_START, is_open).await;
        }
    } else if greeting.announces_changes {
        subscribe(&client).await;
    }
    Ok((client, greeting))
}

async fn negotiate(client: &Client) -> Result<Greeting, SessionError> {
    let mut discovery = pin!(discover(client));
    match timeout(HEAD_START, &mut discovery).await {
        Ok(Ok(greeting)) => return Ok(greeting),
        Ok(Err(fault)) => return initialize(client).await.map_err(|error| telling(error, fault)),
        Err(_) => {}
    }
    let mut fallback = pin!(initialize(client));
    // A server of both kinds may commit to `initialize` once it has seen it, so that answer wins.
    tokio::select! {
        biased;
        initialized = &mut fallback => match initialized {
            Ok(greeting) => Ok(greeting),
            Err(error) => {
                let discovered = timeout(HEAD_START * 4, discovery).await.unwrap_or(Err(None));
                discovered.map_err(|fault| telling(error, fault))
            }
        },
        discovered = &mut discovery => match discovered {
            Ok(greeting) => Ok(timeout(HEAD_START, fallback).await.ok().and_then(Result::ok).unwrap_or(greeting)),
            Err(fault) => fallback.await.map_err(|error| telling(error, fault)),
        },
    }
}

/// A stateless server refuses `initialize` as a matter of course, which says nothing of why discovery failed.
fn telling(of_initialize: SessionError, of_discovery: Option<SessionError>) -> SessionError {
    let tells_more = |fault: &SessionError| match fault {
        SessionError::Unreadable(_) => true,
        // As for want of a login.
        SessionError::NotSent(_) => matches!(of_initialize, SessionError::Rpc(_) | SessionError::Demand(..)),
        _ => false,
    };
    of_discovery.filter(tells_more).unwrap_or(of_initialize)
}

/// There is no error if the server only speaks other revisions.
async fn discover(client: &Client) -> Result<Greeting, Option<SessionError>> {
    let ask = || client.wire.request("server/discover", Vec::new(), Extras::default());
    let result = match ask().await {
        // As when the servers behind one address are being upgraded.
        Err(SessionError::Demand(_, error))
            if error.at("data").at("supported").items().any(|version| version == STATELESS) =>
        {
            ask().await
        }
        result => result,
    };
    let result = result.inspect_err(|error| tracing::debug!(parent: None, %error, "MCP discovery failed"))?;
    off_worker(result.text().len(), move || {
        let supported = result.at("supportedVersions").items().any(|version| version == STATELESS);
        supported.then(|| Greeting::new(STATELESS, result.view())).ok_or(None)
    })
    .await
}

async fn initialize(client: &Client) -> Result<Greeting, SessionError> {
    let inbox = Arc::clone(client.inbox());
    let params = initialize_params(inbox.project.capabilities());
    let result = client.wire.request("initialize", params, Extras::default()).await?;
    off_worker(result.text().len(), move || {
        let answered = result.at("protocolVersion");
        match STATEFUL.into_iter().chain([STATELESS]).find(|known| answered == *known) {
            Some(version) => Ok(Greeting::new(version, result.view())),
            None => Err(SessionError::Rpc(format!(
                "the server speaks MCP revision {}, which is not supported; use one that speaks {STATELESS}, {}",
                inbox.quote(answered.text()),
                STATEFUL.join(", ")
            ))),
        }
    })
    .await
}

/// Keeps a subscription open. Waits briefly for the first, so that no change slips in after the listing.
async fn subscribe(client: &Client) {
    let (wire, inbox) = (Arc::clone(&client.wire), Arc::clone(client.inbox()));
    client.spawn(async move {
        let mut pause = Pause::default();
        loop {
            let params = vec![("notifications", Json::from(json!({ "toolsListChanged": true })))];
            let ended = wire.request(LISTEN, params, Extras::default()).await;
            let was_open = inbox.subscribed.send_replace(false);
            if let (Err(SessionError::Rpc(why) | SessionError::Unreadable(why)), false) = (ended, was_open) {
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
    let _ = timeout(HEAD_START, client.inbox().subscribed.subscribe().wait_for(|open| *open)).await;
}
