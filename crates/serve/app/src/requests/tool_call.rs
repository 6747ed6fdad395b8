//! Calls of the client's own tools, and the item that brackets each.

use std::time::Instant;

use serde_json::{Value, json};
use toolyard_dynamic::{DynamicAnswer, DynamicClient};
use toolyard_extension_api::{Json, ToolError, ToolInvocation, async_trait};

use super::asker::{Asker, in_turn};
use crate::items::now_ms;
use crate::server::Client;

#[async_trait]
impl DynamicClient for Asker {
    async fn call(&self, call: &ToolInvocation, arguments: Value) -> Result<DynamicAnswer, ToolError> {
        self.call_exact(call, arguments.into()).await
    }

    async fn call_exact(&self, call: &ToolInvocation, arguments: Json) -> Result<DynamicAnswer, ToolError> {
        let mut item = OpenItem::start(&self.client, call, arguments.clone());
        let params = json!({"callId": call.call_id(), "namespace": call.tool().namespace(), "tool": call.tool().name()});
        let result = self
            .client
            .peer
            .request("item/tool/call", in_turn(call, params.into()).with("arguments", arguments))
            .await
            .map_err(|error| ToolError::respond(format!("dynamic tool request failed: {error}")))
            .inspect_err(|error| item.fail(error))?;
        let answer = DynamicAnswer::from_exact(&result).inspect_err(|error| item.fail(error))?;
        (item.content, item.success) = (result.at("contentItems").into(), Some(answer.is_success()));
        Ok(answer)
    }
}

/// Completes when it is dropped, because that is all that an interrupt or a time-out does to a call.
struct OpenItem<'a> {
    client: &'a Client,
    call: &'a ToolInvocation,
    arguments: Json,
    content: Json,
    /// `None` while it is announced.
    success: Option<bool>,
    started: Instant,
}

impl<'a> OpenItem<'a> {
    fn start(client: &'a Client, call: &'a ToolInvocation, arguments: Json) -> Self {
        let mut open = Self {
            client,
            call,
            arguments,
            content: Json::default(),
            success: None,
            started: Instant::now(),
        };
        open.send("item/started", "startedAtMs");
        open.fail("the call was interrupted or timed out before the client answered");
        open
    }

    fn fail(&mut self, cause: impl ToString) {
        self.content = json!([{"type": "inputText", "text": cause.to_string()}]).into();
        self.success = Some(false);
    }

    /// `time` names the member that says when.
    fn send(&self, method: &str, time: &str) {
        let Self { call, success, .. } = self;
        let item = Json::from(json!({
            "type": "dynamicToolCall",
            "id": call.call_id(),
            "namespace": call.tool().namespace(),
            "tool": call.tool().name(),
            "status": success.map_or("inProgress", |success| if success { "completed" } else { "failed" }),
            "success": success,
            "durationMs": success.map(|_| self.started.elapsed().as_millis() as u64),
        }));
        let item = item.with("arguments", &self.arguments).with("contentItems", &self.content);
        self.client.notify(method, in_turn(call, json!({time: now_ms()}).into()).with("item", item));
    }
}

impl Drop for OpenItem<'_> {
    fn drop(&mut self) {
        self.send("item/completed", "completedAtMs");
    }
}
