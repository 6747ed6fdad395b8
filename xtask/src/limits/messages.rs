//! The limits on one message from a model, a server or a client.

use anyhow::{Result, ensure};
use serde_json::json;
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use super::trial::{Trial, holds, stretch};
use super::{MIB, loopback};

const LIMIT: usize = 32 * MIB;
const REFUSAL: &str = "limit of 33554432 bytes";

pub(super) fn event(trial: &mut Trial) -> Result<String> {
    let bytes = trial.size(LIMIT);
    let content = json!([{"type": "output_text", "text": "~ Done."}]);
    let item = json!({"type": "message", "role": "assistant", "content": content});
    let events = [
        stretch(&json!({"type": "response.output_item.done", "output_index": 0, "item": item}), bytes),
        json!({"type": "response.completed", "response": {"id": "resp_1"}}).to_string(),
    ];
    let body = events.map(|data| format!("data: {data}\n\n")).concat();
    let server = loopback::serve("text/event-stream", body)?;
    trial.use_model(format!("{}/v1", server.url()));
    let printed = trial.run(&["run", "Go."], "", trial.pick(0, 1))?;
    trial.judge(&format!("{bytes} bytes"), &(printed.stderr + &printed.stdout), "x Done.", REFUSAL)
}

pub(super) fn mcp_stdio(trial: &mut Trial) -> Result<String> {
    let server = ScriptedMcp::stdio(mcp_description(trial));
    trial.config.extend(loopback::over_stdio(&server));
    mcp_turn(trial)
}

pub(super) fn mcp_http(trial: &mut Trial) -> Result<String> {
    let server = ScriptedMcp::http(mcp_description(trial));
    trial.config.extend(loopback::over_http(&server));
    mcp_turn(trial)
}

fn mcp_description(trial: &Trial) -> serde_json::Value {
    // So early in a session, a request's id has one digit.
    let envelope = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": ""}]}});
    let length = trial.size(LIMIT) - envelope.to_string().len();
    json!({"tools": [tool("large", json!({"repeat": ["x", length]})), tool("small", json!({"text": "still here"}))]})
}

fn mcp_turn(trial: &mut Trial) -> Result<String> {
    let calls = ["mcp__peer.large", "mcp__peer.small"].map(|name| Reply::call(name, json!({})));
    let outputs = trial.turn(calls)?.outputs.concat();
    holds(&outputs, "still here")?;
    trial.judge(&format!("{} bytes", trial.size(LIMIT)), &outputs, "xxxxxxxx", REFUSAL)
}

pub(super) fn rpc_line(trial: &mut Trial) -> Result<String> {
    let bytes = trial.size(LIMIT);
    let lines = [
        json!({"id": "first", "method": "initialize", "params": {}}).to_string(),
        stretch(
            &json!({"id": "large", "method": "thread/start", "params": {"baseInstructions": "~"}}),
            bytes,
        ),
        json!({"id": "after", "method": "thread/start"}).to_string(),
    ];
    crate::write(
        &trial.file("script.json"),
        r#"{"version": 1, "replies": [{"items": [{"text": "Unused."}]}]}"#,
    )?;
    let answers = trial.run(&["serve", "--script", "script.json"], &(lines.join("\n") + "\n"), 0)?.stdout;
    ensure!(answers.contains(r#""id":"after","result""#), "the line after it has no result");
    trial.judge(&format!("{bytes} bytes"), &answers, r#""id":"large","result""#, REFUSAL)
}
