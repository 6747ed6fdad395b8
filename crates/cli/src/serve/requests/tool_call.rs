//! Calls of the client's own tools, and the item that brackets each.

use std::time::Instant;

use serde_json::{Value, json};
use toolyard::dynamic::{DynamicAnswer, DynamicClient};
use toolyard::{ToolError, ToolInvocation, async_trait};

use super::{Client, Peer, in_turn, now_ms};

#[async_trait]
impl DynamicClient for Client {
    async fn call(&self, call: &ToolInvocation, arguments: Value) -> Result<DynamicAnswer, ToolError> {
        let mut item = OpenItem::start(&self.peer, call, &arguments);
        let params = json!({
            "callId": call.call_id(),
            "namespace": call.tool().namespace(),
            "tool": call.tool().name(),
            "arguments": arguments,
        });
        let mut result = self
            .peer
            .request("item/tool/call", in_turn(call, params))
            .await
            .map_err(|error| ToolError::respond(format!("dynamic tool request failed: {error}")))
            .inspect_err(|error| item.fail(error))?;
        let answer = DynamicAnswer::from_json(&result).inspect_err(|error| item.fail(error))?;
        item.set(result["contentItems"].take(), answer.is_success());
        Ok(answer)
    }
}

/// Completes when it is dropped, because that is all that an interrupt or a time-out does to a call.
struct OpenItem<'a> {
    peer: &'a Peer,
    call: &'a ToolInvocation,
    item: Value,
    started: Instant,
}

impl<'a> OpenItem<'a> {
    fn start(peer: &'a Peer, call: &'a ToolInvocation, arguments: &Value) -> Self {
        let item = json!({
            "type": "dynamicToolCall",
            "id": call.call_id(),
            "namespace": call.tool().namespace(),
            "tool": call.tool().name(),
            "arguments": arguments,
            "status": "inProgress",
            "contentItems": null,
            "success": null,
            "durationMs": null,
        });
        peer.send("item/started", in_turn(call, json!({"item": item, "startedAtMs": now_ms()})));
        let mut open = Self { peer, call, item, started: Instant::now() };
        open.fail("the call was interrupted or timed out before the client answered");
        open
    }

    fn set(&mut self, content: Value, success: bool) {
        self.item["status"] = if success { "completed" } else { "failed" }.into();
        self.item["contentItems"] = content;
        self.item["success"] = success.into();
    }

    fn fail(&mut self, cause: impl ToString) {
        self.set(json!([{"type": "inputText", "text": cause.to_string()}]), false);
    }
}

impl Drop for OpenItem<'_> {
    fn drop(&mut self) {
        self.item["durationMs"] = (self.started.elapsed().as_millis() as u64).into();
        let params = json!({"item": self.item.take(), "completedAtMs": now_ms()});
        self.peer.send("item/completed", in_turn(self.call, params));
    }
}
