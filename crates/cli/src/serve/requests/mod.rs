//! What a turn asks of the client: tool calls, approvals and answers.

mod approval;
mod input;
mod permissions;
mod tool_call;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use toolyard::dynamic::DynamicClient;
use toolyard::{Approver, CancellationToken, Json, ThreadOptions, ToolInvocation, UserInput};

use super::Peer;
use super::events::{self, now_ms};
use super::message::read_object;
use super::peer::RequestError;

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
        params: impl Into<Json>,
    ) -> Result<R, String> {
        let params = in_turn(call, params.into().with("itemId", call.call_id()));
        let result = self.peer.request(method, params).await;
        let read =
            result.and_then(|result| read_object(&result, "its result").map_err(RequestError::Invalid));
        read.map_err(|error| error.to_string())
    }
}

fn in_turn(call: &ToolInvocation, params: Json) -> Json {
    events::in_turn(call.thread().id(), call.turn().id(), params)
}
