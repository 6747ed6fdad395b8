//! What a turn asks of the client: tool calls, approvals and answers.

mod approval;
mod input;
mod permissions;
mod tool_call;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolyard::dynamic::DynamicClient;
use toolyard::{Approver, CancellationToken, ThreadOptions, ToolInvocation, UserInput};

use super::Peer;
use super::events::now_ms;

/// In a thread's data, ends its latest turn. An approval's `cancel` needs it.
pub(super) struct Interrupt(pub(super) CancellationToken);

pub(super) fn lend(options: ThreadOptions, peer: Peer) -> ThreadOptions {
    let client = Arc::new(Client { peer });
    options
        .capability::<dyn DynamicClient>(client.clone())
        .capability::<dyn Approver>(client.clone())
        .capability::<dyn UserInput>(client)
}

struct Client {
    peer: Peer,
}

impl Client {
    /// Makes a request about a call, and reads its result. The error is meant for the model.
    async fn ask_about<R: DeserializeOwned>(
        &self,
        call: &ToolInvocation,
        method: &str,
        mut params: Value,
    ) -> Result<R, String> {
        params["itemId"] = call.call_id().into();
        let result =
            self.peer.request(method, in_turn(call, params)).await.map_err(|error| error.to_string())?;
        // Serde would also read an array as a struct.
        if !result.is_object() {
            return Err("the client's reply was invalid: its result must be an object".into());
        }
        serde_path_to_error::deserialize(result)
            .map_err(|fault| format!("the client's reply was invalid: {fault}"))
    }
}

fn in_turn(call: &ToolInvocation, mut params: Value) -> Value {
    params["threadId"] = call.thread().id().into();
    params["turnId"] = call.turn().id().into();
    params
}
