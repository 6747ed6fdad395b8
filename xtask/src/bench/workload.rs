//! What the scripted model asks for, and how a success is known.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toml::{Table, toml};

use super::mcp_server;

/// Codex refuses a server that lists over 2,048 tools.
const TOOLS_OF_A_SERVER: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Workload {
    Trivial,
    Command,
    /// The trivial tool, beside this many deferred MCP tools.
    Deferred(usize),
}

#[derive(Clone)]
pub(super) struct Call {
    /// The response item, without its call id.
    pub(super) item: Value,
    /// Only the output of a success has this.
    success: &'static str,
}

impl Workload {
    pub(super) fn calls(self, count: usize) -> Vec<Call> {
        let call = match self {
            Self::Command => {
                Call::new("exec_command", &json!({"cmd": "true", "login": false}), "exited with code 0")
            }
            Self::Trivial | Self::Deferred(_) => {
                let plan = json!({"plan": [{"step": "work", "status": "in_progress"}]});
                Call::new("update_plan", &plan, "Plan updated")
            }
        };
        vec![call; count]
    }

    /// One ordinary call, and one of each server's last tool, which shows that the whole listing was taken in.
    pub(super) fn proof(self) -> Vec<Call> {
        let last_tools = self.servers().map(|(server, tools)| {
            let mut call =
                Call::new(&mcp_server::tool_name(tools - 1), &json!({"id": "1"}), mcp_server::ANSWER);
            call.item["namespace"] = format!("mcp__{server}").into();
            call
        });
        self.calls(1).into_iter().chain(last_tools).collect()
    }

    /// What it adds to either program's configuration.
    pub(super) fn config(self) -> Result<Table> {
        if !matches!(self, Self::Deferred(_)) {
            return Ok(Table::new());
        }
        let xtask = std::env::current_exe()?;
        let xtask = xtask.to_str().context("the path of this program is not UTF-8")?;
        let table = |tools: String| {
            toml! {
                command = xtask
                args = ["bench-mcp", tools]
                required = true
                startup_timeout_sec = 120
            }
        };
        let servers: Table =
            self.servers().map(|(server, tools)| (server, table(tools.to_string()).into())).collect();
        Ok(toml! { mcp_servers = servers })
    }

    /// Checks the turn's last request, which holds the output of every call.
    pub(super) fn check(self, calls: &[Call], request: &[u8]) -> Result<()> {
        let request: Value = serde_json::from_slice(request).context("the last request is not JSON")?;
        let items = request["input"].as_array().into_iter().flatten();
        let outputs: Vec<_> = items.filter(|item| item["type"] == "function_call_output").collect();
        ensure!(outputs.len() == calls.len(), "{} calls have {} outputs", calls.len(), outputs.len());
        for (call, output) in calls.iter().zip(outputs) {
            let text = output["output"].to_string();
            ensure!(text.contains(call.success), "a call of {} gave {text}", call.item["name"]);
        }
        let tools = request["tools"].to_string();
        let deferred = tools.contains("tool_search") && !tools.contains(&mcp_server::tool_name(0));
        ensure!(deferred || !matches!(self, Self::Deferred(_)), "the MCP tools are not deferred");
        Ok(())
    }

    /// Each server's name and number of tools.
    fn servers(self) -> impl Iterator<Item = (String, usize)> {
        let total = if let Self::Deferred(total) = self { total } else { 0 };
        let before = (0..total).step_by(TOOLS_OF_A_SERVER).enumerate();
        before.map(move |(index, before)| (format!("office{index}"), TOOLS_OF_A_SERVER.min(total - before)))
    }
}

impl Call {
    fn new(name: &str, arguments: &Value, success: &'static str) -> Self {
        Self {
            item: json!({"type": "function_call", "name": name, "arguments": arguments.to_string()}),
            success,
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trivial => out.write_str("with a trivial tool"),
            Self::Command => out.write_str("with `exec_command true`"),
            Self::Deferred(tools) => write!(out, "with {tools} deferred MCP tools"),
        }
    }
}
