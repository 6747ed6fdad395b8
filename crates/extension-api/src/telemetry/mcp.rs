//! A request to an MCP server. A tool's call adds to its `execute_tool` span, and any other request has its own.

use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use super::metrics::measure;
use super::names::*;
use super::operation::{Operation, note, note_server, takes_notes};

/// The other end of a connection.
#[derive(Clone, Debug)]
pub struct McpPeer {
    /// The revision, once it is agreed.
    pub version: Option<&'static str>,
    /// The host and port. A child process has none.
    pub server: Option<(String, u16)>,
}

impl McpPeer {
    fn transport(&self) -> &'static str {
        if self.server.is_some() { "tcp" } else { "pipe" }
    }

    fn address(&self) -> Option<&str> {
        self.server.as_ref().map(|(host, _)| &**host)
    }

    fn port(&self) -> Option<u16> {
        self.server.as_ref().map(|(_, port)| *port)
    }
}

/// The span and the measurement of one round trip. Dropped before [`Self::end`], it counts as cancelled.
pub struct McpSpan {
    operation: Operation,
    is_part_of_call: bool,
    method: &'static str,
    tool: Option<String>,
    peer: McpPeer,
    error: Option<String>,
}

impl McpSpan {
    /// `None` if nobody listens. `facts` gives the peer, and the tool if one is called.
    pub fn begin(
        method: &'static str,
        id: i64,
        facts: impl FnOnce() -> (McpPeer, Option<String>),
    ) -> Option<Self> {
        let is_part_of_call = method == "tools/call" && takes_notes();
        let operation = if is_part_of_call {
            Operation::new(Span::none())
        } else {
            Operation::begin(tracing::info_span!(
                target: "toolyard_mcp",
                "mcp_request",
                { NAME } = method,
                { KIND } = "client",
                { MCP_METHOD } = Empty,
                { MCP_VERSION } = Empty,
                { REQUEST_ID } = Empty,
                { RPC_STATUS } = Empty,
                { TRANSPORT } = Empty,
                { ADDRESS } = Empty,
                { PORT } = Empty,
                { ERROR_TYPE } = Empty,
                { STATUS } = Empty,
            ))?
        };
        let (peer, tool) = facts();
        let request = Self { operation, is_part_of_call, method, tool, peer, error: None };
        request.describe(|| {
            note(MCP_METHOD, || method);
            note(MCP_VERSION, || request.peer.version);
            note(REQUEST_ID, || id.to_string());
            // An earlier try of the same call may have left one.
            note(RPC_STATUS, || None::<&str>);
            note(TRANSPORT, || request.peer.transport());
            note_server(request.peer.address(), request.peer.port());
        });
        Some(request)
    }

    /// The span in which to send the request. A tool's call stays in the current one.
    pub fn span(&self) -> Span {
        self.operation.span.clone()
    }

    /// It has a result, which may say that the tool failed.
    pub fn end(mut self, is_error: bool) {
        self.error = is_error.then(|| TOOL_ERROR.into());
    }

    /// It has none. `code` is that of the server's JSON-RPC error, and `kind` stands in for it.
    pub fn fail(mut self, code: Option<i64>, kind: &'static str) {
        let code = code.map(|code| code.to_string());
        let error = self.error.insert(code.clone().unwrap_or_else(|| kind.into()));
        self.operation.fail(error, None);
        self.describe(|| note(RPC_STATUS, || code));
    }

    fn describe(&self, notes: impl FnOnce()) {
        if self.is_part_of_call { notes() } else { self.operation.noting(notes) }
    }
}

impl Drop for McpSpan {
    fn drop(&mut self) {
        measure!(
            { MCP_DURATION } = self.operation.seconds(),
            { MCP_METHOD } = self.method,
            { TOOL } = self.tool.as_deref(),
            { MCP_VERSION } = self.peer.version,
            { TRANSPORT } = self.peer.transport(),
            { ADDRESS } = self.peer.address(),
            { PORT } = self.peer.port().map(i64::from),
            { ERROR_TYPE } = self.error.as_deref(),
        );
    }
}

/// Measures a connection, from now until it is dropped. It has no span, which would stay open for as long.
pub struct McpSession {
    began: Instant,
    peer: McpPeer,
}

impl McpSession {
    /// The handshake has ended.
    pub fn begin(peer: McpPeer) -> Self {
        Self { began: Instant::now(), peer }
    }
}

impl Drop for McpSession {
    fn drop(&mut self) {
        measure!(
            { MCP_SESSION_DURATION } = self.began.elapsed().as_secs_f64(),
            { MCP_VERSION } = self.peer.version,
            { TRANSPORT } = self.peer.transport(),
            { ADDRESS } = self.peer.address(),
            { PORT } = self.peer.port().map(i64::from),
        );
    }
}
