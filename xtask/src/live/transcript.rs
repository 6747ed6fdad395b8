//! A turn's events, as `toolyard run --json` prints them.

use serde_json::Value;

pub(super) fn print(event: &Value) {
    line(event).into_iter().for_each(|line| println!("{line}"));
}

/// The place of the last call of `tool` that succeeded.
pub(super) fn last_success(events: &[Value], tool: &str) -> Option<usize> {
    events.iter().rposition(|event| {
        event["type"] == "call_finished"
            && event["outcome"] == "completed"
            && tool_name(&event["tool"]) == tool
    })
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn tool_name(tool: &Value) -> String {
    match tool["namespace"].as_str() {
        Some(namespace) => format!("{namespace}.{}", text(&tool["name"])),
        None => text(&tool["name"]).to_owned(),
    }
}

/// Texts are printed as JSON strings, so that a model's words cannot drive the terminal.
fn line(event: &Value) -> Option<String> {
    let tool = tool_name(&event["tool"]).escape_debug().to_string();
    Some(match text(&event["type"]) {
        "message" => format!("model: {}", event["text"]),
        "call_started" => format!("call: {tool} {}", event["input"]),
        "call_finished" => format!("result: {tool} {} {}", text(&event["outcome"]), event["output"]),
        "retrying" => format!("retry: {}", event["reason"]),
        "diagnostic" => format!("{}: {}", text(&event["severity"]), event["message"]),
        "turn_finished" => format!("failed: {}", event.get("error")?),
        _ => return None,
    })
}
