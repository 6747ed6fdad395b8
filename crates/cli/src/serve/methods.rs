//! What the server does with each message.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::OnceCell;
use toolyard::dynamic::Declarations;
use toolyard::sandbox::LocalEnvironment;
use toolyard::{Json, LogError, ThreadOptions, ThreadSummary};

use super::Peer;
use super::access::{self, Access, Granted};
use super::message::{Incoming, RpcError, read};
use super::params::{self, CloseThread, InterruptTurn, OpenThread, StartTurn, SteerTurn};
use super::thread::{Served, unresumable};
use crate::config::restrictions::remember_guards;
use crate::config::workspace::Workspace;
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

/// Requests of different threads overlap, on one task. No borrow of its cells lasts over a wait.
pub(super) struct Server<'a> {
    host: &'a Host,
    /// The server's `-c`.
    overrides: &'a [String],
    peer: Peer,
    initialized: Cell<bool>,
    /// Made for the first thread. It may wait for MCP servers, which must not hold up a running turn's messages.
    note: OnceCell<Option<&'a str>>,
    threads: RefCell<HashMap<String, Served>>,
    /// How many more are being opened.
    opening: Cell<usize>,
}

impl<'a> Server<'a> {
    pub(super) fn new(host: &'a Host, overrides: &'a [String], peer: Peer) -> Self {
        let (initialized, threads, opening) = Default::default();
        Self { host, overrides, peer, initialized, note: OnceCell::new(), threads, opening }
    }

    pub(super) async fn handle(&self, message: Incoming) {
        match message {
            Incoming::Request { id, method, params } => {
                if let Err(error) = self.call(&id, &method, params).await {
                    self.peer.refuse(&id, error);
                }
            }
            Incoming::Response { id, result } => {
                if !self.peer.answer(&id, result) {
                    let error = RpcError::invalid(format!("the server made no request with the id {id}"));
                    self.peer.refuse(&Json::default(), error);
                }
            }
            Incoming::Malformed { id, error } => self.peer.refuse(&id, error),
        }
    }

    /// Cancels every turn, and waits until all have ended.
    pub(super) async fn close(self) {
        let threads = self.threads.into_inner();
        // In this order, or a turn would go on to its next step with the failed request.
        threads.values().for_each(Served::cancel);
        self.peer.close();
        futures::future::join_all(threads.into_values().map(Served::close)).await;
    }

    /// A method that succeeds sends its own reply, ahead of the notifications that follow from it.
    async fn call(&self, id: &Json, method: &str, params: Json) -> Result<(), RpcError> {
        match method {
            "initialize" => self.initialize(id),
            _ if !self.initialized.get() => Err(RpcError::invalid("send `initialize` first")),
            "thread/start" => {
                self.open(id, OpenThread { thread_id: None, ..OpenThread::read(&params)? }, params).await
            }
            "thread/resume" => match OpenThread::read(&params)? {
                OpenThread { thread_id: None, .. } => Err(RpcError::params("missing field `threadId`")),
                OpenThread { ephemeral: Some(true), .. } => {
                    Err(RpcError::params("only a new thread can be `ephemeral`"))
                }
                known => self.open(id, known, params).await,
            },
            "thread/unsubscribe" => self.release(id, &read(&params)?).await,
            "turn/start" => {
                let turn = StartTurn::read(&params, &self.host.limits)?;
                let (access, warning) = params::rest(&params, &StartTurn::PARAMETERS, &self.host.model_name)?;
                let thread_id = turn.thread_id.clone();
                let mut served = self.thread(&thread_id)?;
                access.confirm(&served.workspace)?;
                served.start(id, turn)?;
                self.warn(&thread_id, warning);
                Ok(())
            }
            "turn/steer" => {
                let params: SteerTurn = read(&params)?;
                self.thread(&params.thread_id)?.steer(id, params)
            }
            "turn/interrupt" => {
                let params: InterruptTurn = read(&params)?;
                self.thread(&params.thread_id)?.interrupt(id, &params)
            }
            _ => Err(RpcError::unknown_method(format!(
                "unknown method `{method}`; use {}",
                METHODS.join(", ")
            ))),
        }
    }

    fn initialize(&self, id: &Json) -> Result<(), RpcError> {
        if self.initialized.replace(true) {
            return Err(RpcError::invalid("`initialize` was sent before"));
        }
        let result = json!({
            "userAgent": concat!("toolyard/", env!("CARGO_PKG_VERSION")),
            "platformFamily": std::env::consts::FAMILY,
            "platformOs": std::env::consts::OS,
        });
        self.peer.reply(id, result);
        Ok(())
    }

    async fn open(&self, id: &Json, params: OpenThread, all: Json) -> Result<(), RpcError> {
        let (access, warning) = params::rest(&all, &OpenThread::PARAMETERS, &self.host.model_name)?;
        drop(all);
        let changes = params.dynamic_tools.is_some()
            || params.base_instructions.is_some()
            || params.developer_instructions.is_some();
        let (is_new, mut notes) = (params.thread_id.is_none(), Vec::new());
        let thread_id = match &params.thread_id {
            Some(open) if self.thread(open).is_ok() && changes => {
                return Err(RpcError::invalid(format!(
                    "thread `{open}` is open; send `thread/unsubscribe` first to change its tools or instructions"
                )));
            }
            Some(open) if self.thread(open).is_ok() => {
                access.confirm(&self.thread(open)?.workspace)?;
                open.clone()
            }
            _ if self.threads.borrow().len() + self.opening.get() >= self.host.rpc.threads => {
                return Err(RpcError::invalid(format!(
                    "{} threads are open, which is `limits.max_rpc_threads`; close one with `thread/unsubscribe`",
                    self.host.rpc.threads
                )));
            }
            _ => {
                self.opening.update(|count| count + 1);
                let loaded = self.load(params, &access).await;
                self.opening.update(|count| count - 1);
                let served;
                (served, notes) = loaded?;
                let thread_id = served.id().to_owned();
                self.threads.borrow_mut().insert(thread_id.clone(), served);
                thread_id
            }
        };
        let mut result = access::describe(&self.thread(&thread_id)?.workspace);
        result["thread"] = json!({"id": thread_id});
        result["model"] = self.host.model_name.as_str().into();
        self.peer.reply(id, result);
        if is_new {
            self.peer.send("thread/started", json!({"thread": {"id": thread_id}}));
        }
        self.warn(&thread_id, notes.into_iter().chain(warning));
        Ok(())
    }

    /// Opens a thread that is not open, and says what the client may not expect of it.
    async fn load(&self, mut params: OpenThread, access: &Access) -> Result<(Served, Vec<String>), RpcError> {
        let resumed = params.thread_id.take();
        let stored = self.stored(resumed.as_deref()).await.map_err(unresumable)?;
        let Granted { environment, workspace, notes } =
            access.grant(&self.host.workspace, stored.as_ref())?;
        let mut stored = stored.map(|thread| thread.restrictions).unwrap_or_default();
        remember_guards(&mut stored, self.overrides);
        let options = self.options(params, &workspace, environment).await?;
        let options = options.restrictions(workspace.freedom.restrictions(stored));
        Ok((Served::open(options, workspace, resumed.as_deref(), &self.peer).await?, notes))
    }

    async fn stored(&self, id: Option<&str>) -> Result<Option<ThreadSummary>, LogError> {
        let Some(id) = id else { return Ok(None) };
        self.host.agent.threads()?.summary(id).await.map(Some)
    }

    async fn options(
        &self,
        params: OpenThread,
        workspace: &Workspace,
        environment: Option<LocalEnvironment>,
    ) -> Result<ThreadOptions, RpcError> {
        let mut tools = None;
        if let Some(declared) = params.dynamic_tools {
            // Each schema is compiled, which can take seconds in all.
            let checked = tokio::task::spawn_blocking(move || Declarations::from_exact(&declared)).await;
            tools = Some(checked.map_err(RpcError::internal)?.map_err(RpcError::invalid)?);
        }
        let note = *self.note.get_or_init(|| self.host.environment_note()).await;
        let note = match note {
            Some(_) => Some(workspace.situation().await),
            None => None,
        };
        let base = params.base_instructions.as_deref().or(self.host.instructions.as_deref());
        let mut options =
            self.host.instructed([base, params.developer_instructions.as_deref()], note.as_deref());
        if let Some(environment) = environment {
            options = options.capability(Arc::new(workspace.environments(environment)));
        }
        if let Some(tools) = tools {
            options = options.data(tools);
        }
        if params.ephemeral == Some(true) {
            options = options.ephemeral();
        }
        Ok(options)
    }

    async fn release(&self, id: &Json, params: &CloseThread) -> Result<(), RpcError> {
        if self.thread(&params.thread_id).is_ok_and(|served| served.is_running()) {
            return Err(RpcError::invalid(
                "the thread has a running turn; interrupt it, or wait for its end",
            ));
        }
        let removed = self.threads.borrow_mut().remove(&params.thread_id);
        let status = match removed {
            Some(served) => {
                served.close().await;
                "unsubscribed"
            }
            None => "notLoaded",
        };
        self.peer.reply(id, json!({"status": status}));
        Ok(())
    }

    fn thread(&self, id: &str) -> Result<RefMut<'_, Served>, RpcError> {
        RefMut::filter_map(self.threads.borrow_mut(), |threads| threads.get_mut(id)).map_err(|_| {
            RpcError::invalid(format!("thread `{id}` is not open; send `thread/start` or `thread/resume`"))
        })
    }

    fn warn(&self, thread_id: &str, warnings: impl IntoIterator<Item = String>) {
        for message in warnings {
            self.peer.send("warning", json!({"threadId": thread_id, "message": message}));
        }
    }
}
