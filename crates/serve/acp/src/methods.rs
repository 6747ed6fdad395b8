//! What the server does with each message.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use toolyard_agent::{Answer, LogError, TurnError};
use toolyard_extension_api::{Json, StopReason, async_trait};
use toolyard_serve_rpc::{Dialect, Methods, RpcError, read};

use crate::editor::Editor;
use crate::modes;
use crate::opening::Past;
use crate::prompt::Prompt;
use crate::server::{Server, unreadable};

const VERSION: u64 = 1;

pub(crate) const DIALECT: Dialect = Dialect {
    is_versioned: true,
    conversation: "sessionId",
    methods: &[
        "initialize",
        "session/new",
        "session/load",
        "session/resume",
        "session/list",
        "session/prompt",
        "session/set_mode",
        "session/close",
        "session/delete",
    ],
    withdrawal: |id, _| ("$/cancel_request", Json::object([("requestId", id)])),
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetMode {
    session_id: String,
    mode_id: String,
}

#[async_trait]
impl Methods for Server {
    async fn call(&self, id: &Json, method: &str, params: Json) -> Result<(), RpcError> {
        if method == "initialize" {
            return self.initialize(id, &params);
        }
        let editor = self.editor.get().ok_or_else(|| RpcError::invalid("send `initialize` first"))?;
        let named = || read(&params).map(|Named { session_id }| session_id);
        match method {
            "session/new" => return self.open(editor, id, read(&params)?, Past::None).await,
            "session/load" => return self.open(editor, id, read(&params)?, Past::Shown(named()?)).await,
            "session/resume" => return self.open(editor, id, read(&params)?, Past::Kept(named()?)).await,
            "session/list" => return self.list(id, read(&params)?).await,
            "session/prompt" => return self.prompt(id, read(&params)?),
            "session/set_mode" => {
                let SetMode { session_id, mode_id } = read(&params)?;
                modes::set(self.session(&session_id)?.session.thread(), &mode_id)?;
            }
            "session/close" => {
                self.session(&named()?)?;
                self.release(&named()?).await;
            }
            _ => {
                self.release(&named()?).await;
                match self.threads()?.delete(&named()?).await {
                    // One that has had no turn was never saved.
                    Ok(()) | Err(LogError::NotFound(_)) => {}
                    Err(error) => return Err(unreadable(error)),
                }
            }
        }
        self.peer.reply(id, json!({}));
        Ok(())
    }

    fn notified(&self, method: &str, params: &Json) {
        let served = params.at("sessionId").as_str().and_then(|id| self.sessions.get(&id));
        served.filter(|_| method == "session/cancel").into_iter().for_each(|served| served.session.cancel());
    }

    async fn close(&self) {
        let sessions = self.sessions.drain();
        futures::future::join_all(sessions.iter().map(|served| served.close())).await;
    }
}

impl Server {
    /// An editor that wants another version is told ours, and decides.
    fn initialize(&self, id: &Json, params: &Json) -> Result<(), RpcError> {
        if params.at("protocolVersion").as_u64().is_none() {
            return Err(RpcError::params(format!("`protocolVersion` must be a number, such as {VERSION}")));
        }
        let editor = Editor::new(self.peer.clone(), params);
        self.editor.set(editor).map_err(|_| RpcError::invalid("`initialize` was sent before"))?;
        let saves = self.threads().is_ok();
        let sessions = if saves {
            json!({"close": {}, "list": {}, "resume": {}, "delete": {}})
        } else {
            json!({"close": {}})
        };
        let result = json!({
            "protocolVersion": VERSION,
            "agentInfo": {"name": "toolyard", "title": "Toolyard", "version": env!("CARGO_PKG_VERSION")},
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": saves,
                "promptCapabilities": {"image": true, "audio": false, "embeddedContext": true},
                "mcpCapabilities": {"http": true, "sse": false},
                "sessionCapabilities": sessions,
            },
        });
        self.peer.reply(id, result);
        Ok(())
    }

    /// The reply comes when the turn has ended.
    fn prompt(&self, id: &Json, prompt: Prompt) -> Result<(), RpcError> {
        let served = self.session(&prompt.session_id)?;
        let (peer, host, id) = (self.peer.clone(), Arc::clone(&self.host), id.clone());
        let thread = served.session.thread().context().clone();
        let ended = move |result| match stop_reason(result) {
            Ok(reason) => peer.reply(&id, json!({"stopReason": reason})),
            Err(error) => {
                peer.refuse(&id, RpcError::internal(host.explain(&thread.secrets().mask(&error.to_string()))))
            }
        };
        let started = served.session.start(prompt.into_message()?, None, |_| {}, ended);
        started.map_err(|busy| RpcError::invalid(format!("{busy}, or send `session/cancel`")))
    }
}

fn stop_reason(result: Result<Answer, TurnError>) -> Result<&'static str, TurnError> {
    match result.map(|answer| answer.stop) {
        Ok(StopReason::TokenLimit) => Ok("max_tokens"),
        Ok(StopReason::ContentFilter) => Ok("refusal"),
        Ok(_) => Ok("end_turn"),
        Err(TurnError::Cancelled | TurnError::Waiting(_)) => Ok("cancelled"),
        Err(TurnError::StepLimit { .. }) => Ok("max_turn_requests"),
        Err(error) => Err(error),
    }
}
