//! The revisions of MCP, and how we introduce ourselves in them.

use serde_json::json;
use toolyard_extension_api::Json;

use super::outgoing::Params;

pub(super) const STATELESS: &str = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
pub(super) const STATEFUL: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

fn client_info() -> Json {
    json!({ "name": "toolyard", "version": env!("CARGO_PKG_VERSION") }).into()
}

pub(super) fn initialize_params(capabilities: Json) -> Params {
    vec![
        ("protocolVersion", STATEFUL[0].into()),
        ("capabilities", capabilities),
        ("clientInfo", client_info()),
    ]
}

/// What every stateless request carries in its `_meta`.
pub(super) fn request_meta(capabilities: Json) -> Params {
    vec![
        ("io.modelcontextprotocol/protocolVersion", STATELESS.into()),
        ("io.modelcontextprotocol/clientInfo", client_info()),
        ("io.modelcontextprotocol/clientCapabilities", capabilities),
    ]
}
