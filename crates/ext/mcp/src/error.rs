/// Why the settings of [`Mcp`](crate::Mcp) cannot be used, or why a login or a prompt has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct McpError(pub(crate) String);
