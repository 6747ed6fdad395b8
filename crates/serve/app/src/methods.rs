//! What the server does with each message.

use std::sync::Arc;

use serde_json::json;
use toolyard_extension_api::{Json, async_trait};
use toolyard_serve_rpc::{Dialect, Methods, RpcError, read};
use toolyard_serve_threads::TurnRefused;

use crate::items;
use crate::params::{self, CloseThread, Initialize, InterruptTurn, StartTurn, SteerTurn};
use crate::server::{Client, Server};

pub(crate) const DIALECT: Dialect = Dialect {
    is_versioned: false,
    conversation: "threadId",
    methods: &[
        "initialize",
        "thread/start",
        "thread/resume",
        "thread/fork",
        "thread/list",
        "thread/read",
        "thread/unsubscribe",
        "turn/start",
        "turn/steer",
        "turn/interrupt",
    ],
    withdrawal: |id, thread| {
        ("serverRequest/resolved", Json::object([("requestId", id), ("threadId", thread)]))
    },
};

#[async_trait]
impl Methods for Server {
    async fn call(&self, id: &Json, method: &str, params: Json) -> Result<(), RpcError> {
        if method == "initialize" {
            return self.initialize(id, &params);
        }
        let client = self.client.get().ok_or_else(|| RpcError::invalid("send `initialize` first"))?;
        match method {
            "thread/start" => self.start_thread(client, id, params).await,
            "thread/resume" => self.resume_thread(client, id, params).await,
            "thread/fork" => self.fork_thread(client, id, params).await,
            "thread/list" => self.list_threads(client, id, &params).await,
            "thread/read" => self.read_thread(id, &read(&params)?).await,
            "thread/unsubscribe" => self.release(id, &read(&params)?).await,
            "turn/start" => self.start_turn(client, id, &params).await,
            "turn/steer" => self.steer(id, read(&params)?),
            _ => {
                let params: InterruptTurn = read(&params)?;
                let session = &self.thread(&params.thread_id)?.session;
                session
                    .interrupt(&params.turn_id, || self.peer.reply(id, json!({})))
                    .map_err(RpcError::invalid)
            }
        }
    }

    async fn close(&self) {
        let threads = self.threads.drain();
        futures::future::join_all(threads.iter().map(|served| served.session.close())).await;
    }
}

impl Server {
    fn initialize(&self, id: &Json, params: &Json) -> Result<(), RpcError> {
        let Initialize { name, unwanted } = Initialize::read(params);
        let client = Client { peer: self.peer.clone(), name: name.into(), unwanted: Arc::new(unwanted) };
        self.client.set(client).map_err(|_| RpcError::invalid("`initialize` was sent before"))?;
        let home = self.settings.home.clone().or(std::env::current_dir().ok()).unwrap_or_default();
        let result = json!({
            "userAgent": concat!("toolyard/", env!("CARGO_PKG_VERSION")),
            "codexHome": home.to_string_lossy(),
            "platformFamily": std::env::consts::FAMILY,
            "platformOs": std::env::consts::OS,
        });
        self.peer.reply(id, result);
        Ok(())
    }

    /// Starts a turn or, if one still takes input, adds to it.
    async fn start_turn(&self, client: &Client, id: &Json, params: &Json) -> Result<(), RpcError> {
        let turn = StartTurn::read(params, self.settings.max_schema_bytes)?;
        let (access, ignored) = params::rest(params, &StartTurn::PARAMETERS, self.provider())?;
        let served = self.thread(&turn.thread_id)?;
        let busy =
            || RpcError::invalid("a turn is running, and `outputSchema` needs a new one; wait for its end");
        // First, since a request that is refused must not change the reviewer.
        if turn.output_schema.is_some() && served.session.takes_input() {
            return Err(busy());
        }
        let (served, other_model) = self.change(client, served, &access).await?;
        let started =
            |turn: &str| self.peer.reply(id, json!({"turn": items::turn(turn, "inProgress", None)}));
        match turn.output_schema {
            None => served.session.say(turn.input.0, started),
            schema => served.session.start(turn.input.0, schema, started, drop).map_err(|_| busy())?,
        }
        client.warn(Some(&turn.thread_id), ignored.into_iter().chain(other_model));
        Ok(())
    }

    fn steer(&self, id: &Json, params: SteerTurn) -> Result<(), RpcError> {
        let (served, expected) = (self.thread(&params.thread_id)?, params.expected_turn_id.as_deref());
        let taken = |turn: &str| self.peer.reply(id, json!({"turnId": turn}));
        served.session.steer(params.input.0, expected, taken).map_err(|refused| match refused {
            TurnRefused::Idle => RpcError::invalid(format!("{refused}; send it with `turn/start`")),
            _ => RpcError::invalid(refused),
        })
    }

    async fn release(&self, id: &Json, params: &CloseThread) -> Result<(), RpcError> {
        if self.threads.get(&params.thread_id).is_some_and(|served| served.session.is_running()) {
            return Err(RpcError::invalid(
                "the thread has a running turn; interrupt it, or wait for its end",
            ));
        }
        let status = match self.threads.get(&params.thread_id) {
            Some(served) => {
                // It stays listed meanwhile, so that the server's own end waits for it.
                served.session.close().await;
                self.threads.remove(&params.thread_id);
                "unsubscribed"
            }
            None => "notLoaded",
        };
        self.peer.reply(id, json!({"status": status}));
        Ok(())
    }
}
