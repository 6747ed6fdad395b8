use std::fmt;

use serde::Serialize;

/// How one server is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name.
    pub name: String,
    /// Its connection.
    pub state: ServerState,
    /// How many tools it offers, after filtering.
    pub tool_count: usize,
    /// Whether those come from the cache on disk, and the server has not confirmed them.
    pub cached: bool,
    /// The revision of MCP in use, while it is ready.
    pub protocol_version: Option<String>,
    /// Why it last failed, until it is ready again.
    pub error: Option<String>,
}

/// The state of a server's connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    /// Its settings turn it off.
    Disabled,
    /// No step has needed it yet.
    NotStarted,
    /// It is connecting, or listing its tools.
    Starting,
    /// It takes calls.
    Ready,
    /// It did not start, or has died. The next call starts it again.
    Failed,
    /// The host has shut it down.
    Stopped,
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Disabled => "disabled",
            Self::NotStarted => "not started",
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        })
    }
}
