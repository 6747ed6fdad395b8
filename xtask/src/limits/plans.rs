//! The limits on what a plan holds.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use super::trial::{Side, Trial, holds, stretch};
use super::{MIB, loopback};
use crate::bench::{MCP_ANSWER, mcp_tool_name};

/// Enough to keep each listing within the limit on a message.
const SERVERS: usize = 10;

pub(super) fn schema(trial: &mut Trial) -> Result<String> {
    // The limit is on the whole spec, so the tool's name and description need room too.
    let bytes = trial.pick(MIB - 256, MIB + 1);
    let field = json!({"type": "string", "description": "One field of a very wide form."});
    let properties: Map<_, _> = (0..13_000).map(|index| (format!("field_{index}"), field.clone())).collect();
    let schema = stretch(&json!({"type": "object", "description": "~", "properties": properties}), bytes);
    let mut wide = tool("wide", json!({"text": "form taken"}));
    wide["inputSchema"] = serde_json::from_str(&schema)?;
    let server = ScriptedMcp::http(json!({"tools": [wide, tool("small", json!({"text": "still here"}))]}));
    trial.config.extend(loopback::over_http(&server));
    let calls = ["mcp__peer.wide", "mcp__peer.small"].map(|name| Reply::call(name, json!({"field_7": "a"})));
    let turn = trial.turn(calls)?;
    let seen = turn.outputs.concat() + &turn.stderr;
    holds(&seen, "still here")?;
    trial.judge(&format!("{bytes} bytes"), &seen, "form taken", "limit of 1048576")
}

pub(super) fn tools(trial: &mut Trial) -> Result<String> {
    let total = trial.size(100_000);
    trial.config.extend(loopback::offices(SERVERS, SERVERS)?);
    let listing: Value = serde_json::from_str(&trial.run(&["tools", "--json"], "", 0)?.stdout)?;
    let planned = listing["tools"].as_array().context("the listing has no tools")?;
    // Tool search joins a plan after its tools are counted.
    let own = planned.iter().filter(|tool| tool["name"] != "tool_search").count() - SERVERS;

    trial.config.extend(loopback::offices(SERVERS, total - own)?);
    let call = |server| {
        Reply::call(format!("mcp__office{server}.{}", mcp_tool_name(0)).as_str(), json!({"id": "1"}))
    };
    let turn = trial.turn((0..SERVERS).map(call))?;
    turn.outputs.iter().try_for_each(|output| holds(output, MCP_ANSWER))?;
    match trial.side {
        Side::Within => ensure!(!turn.stderr.contains("limit"), "it warned: {:?}", turn.stderr),
        Side::Over => holds(&turn.stderr, "100001 tools, over the limit of 100000")?,
    }
    Ok(format!("{total} tools: {}", trial.pick("works", "the last is skipped")))
}
