//! The agent under test, with tools and hooks that go wrong as each call's input orders.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;
use toolyard::code_mode::CodeMode;
use toolyard::hooks::CommandHooks;
use toolyard::mcp::{Mcp, McpServer};
use toolyard::tools::Claims;
use toolyard::{
    AfterCall, Agent, AgentBuilder, BeforeCall, HookCall, ToolError, ToolHook, ToolInvocation, ToolOutput,
    async_trait, tool_fn,
};
use toolyard_testkit::ScriptedModel;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use super::disk::Disk;
use super::leaks;
use super::ledger::{Ledger, Witness};
use super::sabotage::{Sabotage, Saboteur};
use super::script::planned_panic;
use super::script::{Act, Orders, Tag};
use super::tally::{Breach, Fault};

/// Only what would never end is meant to run out of these, so a busy machine changes no verdict.
const SHORT: Duration = Duration::from_millis(5);
const PROCESS_SHORT: Duration = Duration::from_millis(150);
const LONG: Duration = Duration::from_secs(600);

/// Exits with an error, or prints half an answer, as the orders for this side of the call say.
const GUARD: &str = r#"read -r call
case $call in *'"SIDE":"fail"'*) exit 1 ;; *'"SIDE":"panic"'*) echo '{"decision":' ;; esac"#;

pub(super) struct Host {
    /// It lives through the whole run, so that whatever it keeps of a conversation shows as a leak.
    pub(super) agent: Agent,
    pub(super) saboteur: Saboteur,
    pub(super) disk: Disk,
    _logs: TempDir,
}

impl Host {
    pub(super) fn new(saboteur: Saboteur) -> Result<Self> {
        let logs = TempDir::new()?;
        let disk = Disk::new(logs.path(), saboteur.clone());
        Ok(Self { agent: builder(&disk, &saboteur)?.build()?, saboteur, disk, _logs: logs })
    }

    /// An agent with a server process of its own, since one that many share would soon be left to cool down.
    pub(super) fn with_mcp(&self) -> Result<(Agent, Mcp, ScriptedMcp)> {
        let tools = [
            tool("echo", json!({})),
            tool("die", json!({"die": true})),
            tool("ignore", json!({"hold": "never"})),
        ];
        let script = ScriptedMcp::stdio(json!({"tools": tools}));
        let server = McpServer::stdio("frail", script.command()).args(script.args());
        let server = server.required(true).startup_timeout(LONG).tool_timeout(PROCESS_SHORT);
        let mcp = Mcp::builder().server(server).build()?;
        Ok((builder(&self.disk, &self.saboteur)?.extension(mcp.clone()).build()?, mcp, script))
    }
}

fn builder(disk: &Disk, saboteur: &Saboteur) -> Result<AgentBuilder> {
    let guard = |side| {
        let hook =
            json!({"type": "command", "command": GUARD.replace("SIDE", side), "timeout": LONG.as_secs()});
        json!({"matcher": "guarded", "hooks": [hook]})
    };
    let stall = json!({
        "type": "command",
        "statusMessage": "stall",
        "command": format!("sleep {} & wait", leaks::sleep_marker()),
        "timeout": PROCESS_SHORT.as_secs_f64(),
    });
    let events = json!({
        "PreToolUse": [guard("before"), {"matcher": "stalled", "hooks": [stall]}],
        "PostToolUse": [guard("after")],
    });
    let tool = |name| tool_fn(name, "Follow the orders.", handle);
    let keyed = |name| {
        let (claims, asks) = (saboteur.spares(Sabotage::Claims), saboteur.spares(Sabotage::Approvals));
        let claims = move |orders: &Orders| match (Claims::nothing(), orders.key.to_string()) {
            (none, _) if !claims => none,
            (none, key) if orders.writes => none.writes(key),
            (none, key) => none.reads(key),
        };
        tool(name).with_claims(claims).requires_approval_if(move |orders: &Orders| asks && orders.asks)
    };
    Ok(Agent::builder(ScriptedModel::default())
        .tool(tool("serial"))
        .tool(tool("parallel").parallel())
        .tool(tool("tidy").parallel().cleans_up_on_cancel())
        .tool(tool("timed").parallel().with_timeout(SHORT))
        .tool(tool("guarded").parallel())
        .tool(tool("stalled").parallel())
        .tool(keyed("keyed"))
        .tool(keyed("safe").safe_to_repeat())
        .extension(CodeMode::new().max_cpu_time(LONG))
        .extension(CommandHooks::new().events(&events, "the soak")?)
        .hook(Unreliable)
        .observer(Witness)
        .thread_store(disk.clone()))
}

async fn handle(orders: Orders, call: ToolInvocation) -> Result<String, ToolError> {
    let (ledger, tag) = (Ledger::of(&call), Tag::find(&orders.tag).ok_or("the call has no tag")?);
    let _execution = ledger.executing(tag, &orders, &call);
    if orders.before != Act::Pass || call.tool().name() == "stalled" {
        ledger.book().breach(Breach::WrongOutcome, tag.turn, format!("{tag} ran, although its hook broke"));
    }
    match orders.tool {
        Act::Pass => {}
        Act::Yield => tokio::task::yield_now().await,
        Act::Sleep => tokio::time::sleep(Duration::from_millis(1)).await,
        Act::Fail => {
            ledger.fault(Fault::ToolError);
            return Err(format!("{tag} failed").into());
        }
        Act::Fatal => {
            ledger.fault(Fault::ToolFatal);
            return Err(ToolError::fatal(format!("{tag} cannot go on")));
        }
        Act::Panic => {
            tokio::task::yield_now().await;
            ledger.fault(Fault::ToolPanic);
            planned_panic();
        }
        Act::Hang if call.tool().name() == "tidy" => {
            call.cancellation().cancelled().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Act::Hang => std::future::pending().await,
    }
    Ok(format!("{tag} done"))
}

struct Unreliable;

impl Unreliable {
    async fn follow(call: &HookCall, side: &str) -> Result<(), ToolError> {
        // The command hooks have those orders.
        if call.invocation().tool().name() == "guarded" {
            return Ok(());
        }
        match serde::Deserialize::deserialize(&call.input()[side]).unwrap_or(Act::Pass) {
            Act::Fail => {
                Ledger::of(call.invocation()).fault(Fault::HookError);
                Err("as planned".into())
            }
            Act::Panic => {
                Ledger::of(call.invocation()).fault(Fault::HookPanic);
                planned_panic()
            }
            Act::Hang => std::future::pending().await,
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl ToolHook for Unreliable {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        Self::follow(call, "before").await.map(|()| BeforeCall::Allow)
    }

    async fn after(&self, call: &HookCall, _: &ToolOutput) -> Result<AfterCall, ToolError> {
        Self::follow(call, "after").await.map(|()| AfterCall::Keep)
    }

    async fn failed(&self, call: &HookCall, _: &str) -> Result<AfterCall, ToolError> {
        Self::follow(call, "after").await.map(|()| AfterCall::Keep)
    }

    fn timeout(&self) -> Option<Duration> {
        Some(SHORT)
    }
}
