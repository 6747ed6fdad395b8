//! Threads, turns and items on the wire.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use toolyard_agent::ThreadSummary;
use toolyard_extension_api::{ContentItem, Json};
use toolyard_serve_threads::{Call, CallKind, CallStatus, Change, Item, Stream};

/// With no turns.
pub(crate) fn thread(summary: &ThreadSummary, folder: &Path, provider: &str, status: Value) -> Json {
    let source =
        if summary.parent.is_some() { json!({"subAgent": {"other": "child"}}) } else { json!("appServer") };
    Json::from(json!({
        "id": summary.id,
        "sessionId": summary.id,
        "parentThreadId": summary.parent,
        "preview": summary.first_prompt,
        "cwd": folder.to_string_lossy(),
        "createdAt": summary.created_at,
        "updatedAt": summary.updated_at,
        "status": status,
        "ephemeral": false,
        "modelProvider": provider,
        "cliVersion": env!("CARGO_PKG_VERSION"),
        "source": source,
        "projectId": null,
        "turns": [],
    }))
}

/// With no items.
pub(crate) fn turn(id: &str, status: &str, error: Option<&str>) -> Value {
    json!({"id": id, "status": status, "items": [], "error": error.map(|message| json!({"message": message}))})
}

/// `None` for a call that the protocol has no item for.
pub(crate) fn item(item: &Item) -> Option<Json> {
    let json = match item {
        Item::Input { id, message } => {
            json!({"type": "userMessage", "id": id, "content": message.content.iter().map(part).collect::<Value>()})
        }
        Item::Text { id, stream: Stream::Message, text } => {
            json!({"type": "agentMessage", "id": id, "text": text})
        }
        Item::Text { id, stream: Stream::Thought, text } => {
            json!({"type": "reasoning", "id": id, "summary": [text], "content": []})
        }
        Item::Compaction { id } => json!({"type": "contextCompaction", "id": id}),
        Item::Call(own) => return call(own),
    };
    Some(json.into())
}

fn part(part: &ContentItem) -> Value {
    match part {
        ContentItem::InputImage(image) => json!({"type": "image", "url": image.image_url}),
        part => json!({"type": "text", "text": part.as_text().unwrap_or_default()}),
    }
}

fn call(call: &Call) -> Option<Json> {
    let status = match call.status {
        CallStatus::Open => "inProgress",
        CallStatus::Completed => "completed",
        CallStatus::Failed => "failed",
        CallStatus::Declined => "declined",
    };
    let json = match &call.kind {
        CallKind::Command { script, folder } => json!({
            "type": "commandExecution",
            "id": call.id,
            "command": script,
            "commandActions": [{"type": "unknown", "command": script}],
            "cwd": folder.to_string_lossy(),
            "status": status,
            "aggregatedOutput": call.output,
            "exitCode": call.exit_code,
            "durationMs": call.duration_ms,
        }),
        CallKind::Changes(all) => {
            json!({"type": "fileChange", "id": call.id, "changes": changes(all), "status": status})
        }
        CallKind::Other => return Some(mcp_call(call, call.mcp_server()?, status)),
    };
    Some(json.into())
}

fn mcp_call(call: &Call, server: &str, status: &str) -> Json {
    let has_failed = matches!(call.status, CallStatus::Failed | CallStatus::Declined);
    let result = match (&call.result, &call.output) {
        (Some(result), _) => {
            Json::object(["content", "structuredContent"].map(|name| (name, result.at(name))))
        }
        (None, Some(text)) if !has_failed => json!({"content": [{"type": "text", "text": text}]}).into(),
        _ => Json::default(),
    };
    let item = json!({
        "type": "mcpToolCall",
        "id": call.id,
        "server": server,
        "tool": call.tool.name(),
        "status": if has_failed { "failed" } else { status },
        "error": has_failed.then(|| json!({"message": call.output.as_deref().unwrap_or("the call was stopped")})),
        "durationMs": call.duration_ms,
    });
    Json::from(item).with("arguments", &call.input).with("result", result)
}

pub(crate) fn changes(changes: &[Change]) -> Value {
    let change = |change: &Change| {
        let (kind, diff) = match (&change.old, &change.new) {
            (None, Some(new)) => (json!({"type": "add"}), new.clone()),
            (Some(old), None) => (json!({"type": "delete"}), old.clone()),
            _ => {
                let to = change.moved_to.as_deref().map(Path::to_string_lossy);
                (json!({"type": "update", "move_path": to}), change.hunks())
            }
        };
        json!({"path": change.path.to_string_lossy(), "kind": kind, "diff": diff})
    };
    changes.iter().map(change).collect()
}

/// The parameters, with the ids of the turn that they belong to.
pub(crate) fn in_turn(thread_id: &str, turn_id: &str, params: impl Into<Json>) -> Json {
    params.into().with("threadId", thread_id).with("turnId", turn_id)
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
