//! The servers that the trials start.

use anyhow::{Context, Result};
use toml::{Table, toml};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::mcp::ScriptedMcp;

/// Answers with exactly this body. It states no length, so the reader has to count.
pub(super) fn serve(content_type: &str, body: String) -> Result<Server> {
    let response = Response::new(200).header("content-type", content_type).chunk(body);
    Server::start(move |_| response.clone()).context("cannot listen on loopback")
}

/// The configuration of a server whose tools are in `mcp__peer`.
pub(super) fn over_http(server: &ScriptedMcp) -> Table {
    let url = server.url();
    toml! {
        [mcp_servers.peer]
        url = url
        required = true
    }
}

/// As [`over_http`], for a child process.
pub(super) fn over_stdio(server: &ScriptedMcp) -> Table {
    let (command, args) = (server.command(), server.args());
    toml! {
        [mcp_servers.peer]
        command = command
        args = args
        required = true
    }
}

/// The benchmark's servers, `office0` and up, with this many tools between them.
pub(super) fn offices(count: usize, tools: usize) -> Result<Table> {
    let xtask = std::env::current_exe()?;
    let xtask = xtask.to_str().context("the path of this program is not UTF-8")?;
    let server = |index: usize| {
        let share = ((tools + index) / count).to_string();
        let table = toml! {
            command = xtask
            args = ["bench-mcp", share]
            required = true
            startup_timeout_sec = 300
            default_tools_approval_mode = "approve"
        };
        (format!("office{index}"), table.into())
    };
    let servers: Table = (0..count).map(server).collect();
    Ok(toml! { mcp_servers = servers })
}
