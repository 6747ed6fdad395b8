//! The host's rules for the tools of every server.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolyard_extension_api::{ApprovalPolicy, SandboxMode};

use super::listed::McpTool;

type Filter = Arc<dyn Fn(&McpTool) -> bool + Send + Sync>;

/// The host's settings for all servers.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) sandbox_mode: SandboxMode,
    pub(crate) approval_policy: ApprovalPolicy,
    pub(crate) filter: Option<Filter>,
    /// By server name.
    pub(crate) namespaces: BTreeMap<String, String>,
}
