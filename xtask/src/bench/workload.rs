//! What the scripted model asks for, and how a success is known.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toml::{Table, toml};

use super::api::{Api, Call};
use super::mcp_server;

/// Codex refuses a server that lists over 2,048 tools.
const TOOLS_OF_A_SERVER: usize = 2000;
/// The file that a long history is made of reading.
pub(super) const SOURCE_FILE: &str = "source.txt";
const LONG_HISTORY_BYTES: usize = 3_000_000;
/// How many responses make it, and how many calls each has.
const READING: (usize, usize) = (30, 10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Workload {
    Trivial,
    Command,
    /// The command, with the sandbox on.
    Confined,
    /// The trivial tool, beside this many deferred MCP tools.
    Deferred(usize),
    /// The trivial tool, after commands have filled the history.
    Long(Api),
}

/// The calls of each response.
pub(super) type Script = Vec<Vec<Call>>;

/// Lines with quotes and tabs, which need escapes as source code does.
pub(super) fn source_text() -> String {
    let line = |n| format!("\tlet record_{n:03} = ledger.find(\"account number {n:03}\").or(default);\n");
    (0..140).map(line).collect()
}

impl Workload {
    pub(super) fn api(self) -> Api {
        if let Self::Long(api) = self { api } else { Api::Responses }
    }

    /// How many steps precede the timed ones.
    pub(super) fn untimed_steps(self) -> usize {
        if matches!(self, Self::Long(_)) { READING.0 } else { 0 }
    }

    pub(super) fn script(self, steps: usize) -> Script {
        let command = |script: &str| {
            call("exec_command", &json!({"cmd": script, "login": false}), "exited with code 0")
        };
        let timed = match self {
            Self::Command | Self::Confined => command("true"),
            Self::Trivial | Self::Deferred(_) | Self::Long(_) => {
                let plan = json!({"plan": [{"step": "work", "status": "in_progress"}]});
                call("update_plan", &plan, "Plan updated")
            }
        };
        let reading = vec![command(&format!("cat {SOURCE_FILE}")); READING.1];
        [vec![reading; self.untimed_steps()], vec![vec![timed]; steps]].concat()
    }

    /// One ordinary step, and a call of each server's last tool, which shows that the whole listing was taken in.
    /// In the sandbox, a command must be unable to write outside its folder.
    pub(super) fn proof(self) -> Script {
        let last_tools = self.servers().map(|(server, tools)| {
            let call = call(&mcp_server::tool_name(tools - 1), &json!({"id": "1"}), mcp_server::ANSWER);
            vec![Call { namespace: Some(format!("mcp__{server}")), ..call }]
        });
        let escape = json!({"cmd": "touch \"$HOME/escaped\" || echo is confined", "login": false});
        let escape = (self == Self::Confined).then(|| vec![call("exec_command", &escape, "is confined")]);
        self.script(1).into_iter().chain(last_tools).chain(escape).collect()
    }

    /// What it adds to either program's configuration.
    pub(super) fn config(self) -> Result<Table> {
        match self {
            Self::Deferred(_) => {}
            Self::Confined => return Ok(toml! { sandbox_mode = "workspace-write" }),
            _ => return Ok(Table::new()),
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
    pub(super) fn check(self, script: &Script, request: &[u8]) -> Result<()> {
        let is_long = request.len() >= LONG_HISTORY_BYTES;
        ensure!(is_long || !matches!(self, Self::Long(_)), "the request has only {} bytes", request.len());
        let request: Value = serde_json::from_slice(request).context("the last request is not JSON")?;
        let (calls, outputs) = (script.concat(), self.api().outputs(&request));
        ensure!(outputs.len() == calls.len(), "{} calls have {} outputs", calls.len(), outputs.len());
        for (call, output) in calls.iter().zip(outputs) {
            ensure!(output.to_string().contains(call.success), "a call of {} gave {output}", call.name);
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

fn call(name: &str, arguments: &Value, success: &'static str) -> Call {
    Call { namespace: None, name: name.into(), arguments: arguments.to_string(), success }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trivial => out.write_str("with a trivial tool"),
            Self::Command => out.write_str("with `exec_command true`"),
            Self::Confined => out.write_str("with `exec_command true` in the sandbox"),
            Self::Long(api) => write!(out, "with a 3 MB history, on {api}"),
            Self::Deferred(tools) => write!(out, "with {tools} deferred MCP tools"),
        }
    }
}
