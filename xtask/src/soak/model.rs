//! A conversation's model, in process or behind a real client on a loopback port.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use toolyard::models::MessageRole;
use toolyard::providers::{Provider, WireApi};
use toolyard::{History, ModelClient, ModelInfo, ResponseItem};
use toolyard_base::lock;
use toolyard_testkit::{Reply, Request, ScriptedModel, ScriptedServer};

use super::ledger::Ledger;
use super::relay::Relay;
use super::script::planned_panic;
use super::script::{Conversation, Network, Wire};
use super::tally::Fault;

pub(super) const ANSWER: &str = "Done.";

pub(super) fn input_of(turn: u64) -> String {
    format!("<turn {turn}>")
}

/// The turn that a request belongs to. A cancelled turn's request can reach a server after the next has begun.
pub(super) fn turn_of(history: &History) -> Option<u64> {
    history.items().rev().find_map(|item| match item {
        ResponseItem::Message(message) if message.role == MessageRole::User => {
            message.text().rsplit_once("<turn ")?.1.split_once('>')?.0.parse().ok()
        }
        _ => None,
    })
}

pub(super) enum Model {
    InProcess(Arc<ScriptedModel>),
    Http { server: ScriptedServer, _relay: Option<Relay> },
}

impl Model {
    /// Takes the conversation's replies, and also gives the client that reaches them.
    pub(super) async fn start(
        plan: &mut Conversation,
        ledger: &Ledger,
    ) -> Result<(Self, Arc<dyn ModelClient>)> {
        let replies = plan.turns.iter_mut().map(|turn| (turn.number, std::mem::take(&mut turn.replies)));
        let (replies, counter) = (Mutex::new(replies.collect::<HashMap<_, _>>()), ledger.clone());
        let script = [Reply::from_fn(move |request| {
            let next = turn_of(request.history()).and_then(|turn| lock(&replies).get_mut(&turn)?.pop_front());
            next.unwrap_or_else(|| Some(Reply::text(ANSWER))).unwrap_or_else(|| {
                counter.fault(Fault::ModelPanic);
                planned_panic()
            })
        })
        .repeated()];
        let (server, api) = match plan.wire {
            Wire::InProcess => {
                let model = Arc::new(ScriptedModel::new(script));
                return Ok((Self::InProcess(Arc::clone(&model)), model));
            }
            Wire::Responses { .. } => (ScriptedServer::responses(script)?, WireApi::Responses),
            Wire::Chat => (ScriptedServer::chat(script)?, WireApi::Chat),
            Wire::Messages => (ScriptedServer::messages(script)?, WireApi::Messages),
        };
        let native = plan.wire == Wire::Responses { native: true };
        let mut provider = Provider::new("soak", server.base_url()).wire_api(api).native_tools(native);
        let mut relay = None;
        match &plan.network {
            Network::Sound => {}
            Network::Stalls => provider = provider.stream_idle_timeout(Duration::from_millis(500)),
            Network::CutsAfter(bytes) => {
                let started = Relay::start(&server.base_url(), bytes.clone(), ledger.clone()).await?;
                provider = provider.base_url(&relay.insert(started).base_url);
            }
        }
        let client = provider.client(ModelInfo::new("scripted"))?;
        Ok((Self::Http { server, _relay: relay }, Arc::new(client)))
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        match self {
            Self::InProcess(model) => model.requests(),
            Self::Http { server, .. } => server.requests(),
        }
    }
}
