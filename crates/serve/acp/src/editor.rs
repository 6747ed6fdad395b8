use serde_json::json;
use toolyard_extension_api::Json;
use toolyard_serve_rpc::Peer;

/// The client, with what it has said that it can show.
#[derive(Clone)]
pub(crate) struct Editor {
    pub(crate) peer: Peer,
    pub(crate) has_forms: bool,
    has_notices: bool,
}

impl Editor {
    pub(crate) fn new(peer: Peer, initialize: &Json) -> Self {
        let can = initialize.at("clientCapabilities");
        let has_forms = can.at("elicitation").at("form").is_object();
        Self { peer, has_forms, has_notices: can.at("session").at("notices").is_object() }
    }

    pub(crate) fn update(&self, session: &str, kind: &str, fields: impl Into<Json>) {
        let update = fields.into().with("sessionUpdate", kind);
        self.peer.send("session/update", Json::object([("sessionId", session.into()), ("update", update)]));
    }

    /// Without notices it goes among the thoughts, where no program takes it for the answer.
    pub(crate) fn warn(&self, session: &str, warning: &str) {
        if self.has_notices {
            self.update(session, "notice", json!({"severity": "warning", "title": warning}));
        } else {
            let content = json!({"type": "text", "text": format!("Warning: {warning}\n\n")});
            self.update(session, "agent_thought_chunk", json!({"content": content}));
        }
    }
}
