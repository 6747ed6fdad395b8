//! What a tool needs of its server.

use toolyard_extension_api::{Json, ToolInvocation, async_trait};

/// One server. It waits for the server, restarts it, passes on a cancel and reports progress.
#[async_trait]
pub(crate) trait Peer: Send + Sync + 'static {
    async fn call_tool(&self, call: &ToolInvocation, raw_name: &str, arguments: Json)
    -> Result<Json, String>;

    async fn request(&self, call: &ToolInvocation, request: ResourceRequest) -> Result<Json, String>;
}

#[derive(Clone)]
pub(crate) enum ResourceRequest {
    List { cursor: Option<String> },
    Templates { cursor: Option<String> },
    Read { uri: String },
}
