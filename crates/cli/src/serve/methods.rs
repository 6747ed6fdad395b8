//! What the server does with each message.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::OnceCell;
use toolyard::ThreadOptions;
use toolyard::dynamic::Declarations;

use super::Peer;
use super::message::{Incoming, RpcError, read};
use super::params::{CloseThread, InterruptTurn, OpenThread, StartTurn, SteerTurn};
use super::thread::Served;
use crate::host::Host;

const METHODS: [&str; 7] = [
    "initialize",
    "thread/start",
    "thread/resume",
    "thread/unsubscribe",
    "turn/start",
    "turn/steer",
    "turn/interrupt",
];

pub(super) fn is_method(name: &str) -> bool {
    METHODS.contains(&name)
}

pub(super) struct Server<'a> {
    host: &'a Host,
    peer: Peer,
    initialized: bool,
    /// Made for the first thread. It may wait for MCP servers, which must not hold up a running turn's messages.
    note: OnceCell<Option<&'a str>>,
    threads: HashMap<String, Served>,
}

impl<'a> Server<'a> {
    pub(super) fn new(host: &'a Host, peer: Peer) -> Self {
        Self { host, peer, initialized: false, note: OnceCell::new(), threads: HashMap::new() }
    }

    pub(super) async fn handle(&mut self, message: Incoming) {
        match message {
            Incoming::Request { id, method, params } => {
                if let Err(error) = self.call(&id, &method, params).await {
                    self.peer.reply(&id, Err(error));
                }
            }
            Incoming::Response { id, result } => {
                if !self.peer.answer(&id, result) {
                    let error = RpcError::invalid(format!("the server made no request with the id {id}"));
                    self.peer.reply(&Value::Null, Err(error));
                }
            }
            Incoming::Malformed { id, error } => self.peer.reply(&id, Err(error)),
        }
    }

    /// Cancels every turn, and waits until all have ended.
    pub(super) async fn close(self) {
        // In this order, or a turn would go on to its next step with the failed request.
        self.threads.values().for_each(Served::cancel);
        self.peer.close();
        futures::future::join_all(self.threads.into_values().map(Served::close)).await;
    }

    /// A method that succeeds sends its own reply, ahead of the notifications that follow from it.
    async fn call(&mut self, id: &Value, method: &str, params: Value) -> Result<(), RpcError> {
        match method {
            "initialize" => self.initialize(id),
            _ if !self.initialized => Err(RpcError::invalid("send `initialize` first")),
            "thread/start" => self.open(id, OpenThread { thread_id: None, ..read(params)? }).await,
            "thread/resume" => match read(params)? {
                OpenThread { thread_id: None, .. } => Err(RpcError::params("missing field `threadId`")),
                params => self.open(id, params).await,
            },
            "thread/unsubscribe" => self.release(id, &read(params)?).await,
            "turn/start" => {
                let params: StartTurn = read(params)?;
                let (warning, thread_id) = (params.rest.check()?, params.thread_id.clone());
                self.thread(&thread_id)?.start(id, params)?;
                self.warn(&thread_id, warning);
                Ok(())
            }
            "turn/steer" => {
                let params: SteerTurn = read(params)?;
                self.thread(&params.thread_id)?.steer(id, params)
            }
            "turn/interrupt" => {
                let params: InterruptTurn = read(params)?;
                self.thread(&params.thread_id)?.interrupt(id, &params)
            }
            _ => Err(RpcError::unknown_method(format!(
                "unknown method `{method}`; use {}",
                METHODS.join(", ")
            ))),
        }
    }

    fn initialize(&mut self, id: &Value) -> Result<(), RpcError> {
        if std::mem::replace(&mut self.initialized, true) {
            return Err(RpcError::invalid("`initialize` was sent before"));
        }
        let result = json!({
            "userAgent": concat!("toolyard/", env!("CARGO_PKG_VERSION")),
            "platformFamily": std::env::consts::FAMILY,
            "platformOs": std::env::consts::OS,
        });
        self.peer.reply(id, Ok(result));
        Ok(())
    }

    async fn open(&mut self, id: &Value, params: OpenThread) -> Result<(), RpcError> {
        let warning = params.rest.check()?;
        let changes = params.dynamic_tools.is_some()
            || params.base_instructions.is_some()
            || params.developer_instructions.is_some();
        let thread_id = match &params.thread_id {
            Some(open) if self.threads.contains_key(open) && changes => {
                return Err(RpcError::invalid(format!(
                    "thread `{open}` is open; send `thread/unsubscribe` first to change its tools or instructions"
                )));
            }
            Some(open) if self.threads.contains_key(open) => open.clone(),
            resumed => {
                let served =
                    Served::open(self.options(&params).await?, resumed.as_deref(), &self.peer).await?;
                let thread_id = served.id().to_owned();
                self.threads.insert(thread_id.clone(), served);
                thread_id
            }
        };
        let thread = json!({"thread": {"id": thread_id}});
        self.peer.reply(id, Ok(thread.clone()));
        if params.thread_id.is_none() {
            self.peer.send("thread/started", thread);
        }
        self.warn(&thread_id, warning);
        Ok(())
    }

    async fn options(&self, params: &OpenThread) -> Result<ThreadOptions, RpcError> {
        let tools = params.dynamic_tools.as_ref().map(Declarations::from_json);
        let tools = tools.transpose().map_err(RpcError::invalid)?;
        let note = *self.note.get_or_init(|| self.host.environment_note()).await;
        let base = params.base_instructions.as_deref().or(self.host.instructions.as_deref());
        let options = self.host.instructed([base, params.developer_instructions.as_deref(), note]);
        Ok(match tools {
            Some(tools) => options.data(tools),
            None => options,
        })
    }

    async fn release(&mut self, id: &Value, params: &CloseThread) -> Result<(), RpcError> {
        if self.threads.get(&params.thread_id).is_some_and(Served::is_running) {
            return Err(RpcError::invalid(
                "the thread has a running turn; interrupt it, or wait for its end",
            ));
        }
        let status = match self.threads.remove(&params.thread_id) {
            Some(served) => {
                served.close().await;
                "unsubscribed"
            }
            None => "notLoaded",
        };
        self.peer.reply(id, Ok(json!({"status": status})));
        Ok(())
    }

    fn thread(&mut self, id: &str) -> Result<&mut Served, RpcError> {
        self.threads.get_mut(id).ok_or_else(|| {
            RpcError::invalid(format!("thread `{id}` is not open; send `thread/start` or `thread/resume`"))
        })
    }

    fn warn(&self, thread_id: &str, warning: Option<String>) {
        if let Some(message) = warning {
            self.peer.send("warning", json!({"threadId": thread_id, "message": message}));
        }
    }
}
