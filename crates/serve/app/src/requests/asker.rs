use serde::de::DeserializeOwned;
use toolyard_extension_api::{Json, ToolInvocation};

use crate::items;
use crate::reviewer::Reviewer;
use crate::server::Client;

/// The client, as one thread and its children ask it.
pub(crate) struct Asker {
    pub(crate) client: Client,
    pub(crate) reviewer: Reviewer,
}

impl Asker {
    /// Makes a request about a call, and reads its result. The error is meant for the model.
    pub(super) async fn ask_about<R: DeserializeOwned>(
        &self,
        call: &ToolInvocation,
        method: &str,
        params: impl Into<Json>,
    ) -> Result<R, String> {
        let params = in_turn(call, params.into().with("itemId", call.call_id()));
        self.client.peer.ask(method, params).await.map_err(|error| error.to_string())
    }
}

pub(super) fn in_turn(call: &ToolInvocation, params: Json) -> Json {
    items::in_turn(call.thread().id(), call.turn().id(), params)
}
