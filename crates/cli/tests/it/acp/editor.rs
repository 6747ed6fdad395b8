use serde_json::{Value, json};

use crate::serve::client::Client;
use crate::support::Yard;

pub(super) const PERMISSION: &str = "session/request_permission";

pub(crate) struct Editor {
    pub(crate) rpc: Client,
    pub(super) session: Value,
}

impl Editor {
    pub(super) fn connect(yard: &Yard, capabilities: Value) -> Self {
        let mut rpc = Client::of_command(yard, &["acp"]);
        rpc.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        Self { rpc, session: Value::Null }
    }

    /// With a new session in the working directory.
    pub(crate) fn open(yard: &Yard) -> Self {
        Self::connect(yard, json!({})).with_session(json!({"cwd": yard.work(), "mcpServers": []}))
    }

    pub(super) fn with_session(mut self, params: Value) -> Self {
        self.session = self.rpc.call("session/new", params)["sessionId"].take();
        self
    }

    /// Does not wait for the turn.
    pub(super) fn send(&mut self, prompt: Value) {
        let params = json!({"sessionId": self.session, "prompt": prompt});
        self.rpc.send(json!({"jsonrpc": "2.0", "id": "turn", "method": "session/prompt", "params": params}));
    }

    pub(super) fn say(&mut self, text: &str) {
        self.send(json!([{"type": "text", "text": text}]));
    }

    pub(super) fn ended(&mut self) -> Value {
        self.rpc.take(|message| message["id"] == "turn")
    }

    /// Runs a turn in which nothing is asked.
    #[track_caller]
    pub(crate) fn run(&mut self, text: &str) {
        self.say(text);
        let next = self.rpc.take(|message| message["id"] == "turn" || message["method"] == PERMISSION);
        assert_eq!(next["result"]["stopReason"], "end_turn", "{next}");
    }

    /// Answers the next request for permission, and gives its parameters.
    pub(super) fn choose(&mut self, option: &str) -> Value {
        let mut request = self.rpc.until(PERMISSION);
        self.rpc.answer(&request, json!({"outcome": {"outcome": "selected", "optionId": option}}));
        request["params"].take()
    }

    pub(super) fn set_mode(&mut self, mode: &str) {
        self.rpc.call("session/set_mode", json!({"sessionId": self.session, "modeId": mode}));
    }

    /// Those of this kind so far.
    pub(super) fn updates(&self, kind: &str) -> Vec<Value> {
        let all = self.rpc.seen.iter().map(|message| &message["params"]["update"]);
        all.filter(|update| update["sessionUpdate"] == kind).cloned().collect()
    }

    pub(super) fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }
}
