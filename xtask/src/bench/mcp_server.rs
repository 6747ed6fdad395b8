//! A stdio MCP server that lists any number of plausible tools.

use std::io::{self, Write};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

/// What every tool returns.
pub(crate) const ANSWER: &str = "The record is in order.";

const ACTIONS: [&str; 8] = ["add", "find", "read", "change", "remove", "copy", "approve", "share"];
const RECORDS: [&str; 9] =
    ["lease", "shipment", "meeting", "customer", "claim", "draft", "refund", "quote", "badge"];
const OFFICES: [&str; 7] = ["finance", "legal", "warehouse", "travel", "marketing", "hiring", "facilities"];

/// A call's arguments are skipped, so they may nest to any depth.
#[derive(Deserialize)]
struct Request {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Params>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    protocol_version: Option<String>,
}

pub(crate) fn serve(tools: usize) -> Result<()> {
    for line in io::stdin().lines() {
        let Request { id: Some(id), method: Some(method), params } = serde_json::from_str(&line?)? else {
            continue;
        };
        let mut response = match method.as_str() {
            "initialize" => json!({"result": {
                "protocolVersion": params.and_then(|params| params.protocol_version),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "office", "version": "1"},
            }}),
            "tools/list" => json!({"result": {"tools": (0..tools).map(tool).collect::<Value>()}}),
            "tools/call" => json!({"result": {"content": [{"type": "text", "text": ANSWER}]}}),
            _ => json!({"error": {"code": -32601, "message": "no such method"}}),
        };
        response["jsonrpc"] = "2.0".into();
        response["id"] = id;
        io::stdout().write_all(format!("{response}\n").as_bytes())?;
    }
    Ok(())
}

pub(crate) fn tool_name(index: usize) -> String {
    format!("{}_{}_{index}", pick(&ACTIONS, index), pick(&RECORDS, index))
}

fn tool(index: usize) -> Value {
    let (action, record, office) = (pick(&ACTIONS, index), pick(&RECORDS, index), pick(&OFFICES, index));
    json!({
        "name": tool_name(index),
        "description": format!("Asks the {office} office to {action} a {record}, and says what happened."),
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "string", "description": format!("Which {record} to {action}.")},
                "days": {"type": "integer", "description": "How far back to look for the record."},
                "notify": {"type": "array", "items": {"type": "string"}, "description": "Who is told of it."},
            },
            "required": ["id"],
        },
    })
}

fn pick(words: &[&'static str], index: usize) -> &'static str {
    words[index % words.len()]
}
