//! A tool's result: blocks for the model, and the raw whole for scripts and hooks.

use std::sync::LazyLock;

use serde_json::{Value, json};
use toolyard_extension_api::{ContentItem, Schema, ToolOutput};

/// What a script receives.
pub(super) fn schema(structured: Option<Value>) -> Schema {
    static PLAIN: LazyLock<Schema> = LazyLock::new(|| result_schema(json!({})).into());
    structured.map_or_else(|| PLAIN.clone(), |structured| result_schema(structured).into())
}

fn result_schema(structured: Value) -> Value {
    let mut schema = json!({"type": "object", "required": ["content"]});
    let text = json!({"type": "string"});
    let block =
        json!({"type": "object", "properties": {"type": text, "text": text}, "additionalProperties": true});
    schema["properties"] = json!({
        "content": {"type": "array", "items": block},
        "structuredContent": structured,
        "isError": {"type": "boolean"},
    });
    schema
}

pub(super) fn output(mut result: Value) -> ToolOutput {
    if !result.is_object() {
        result = json!({"structuredContent": result});
    }
    if !result["content"].is_array() {
        let text = match result["content"].take() {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        result["content"] = text.map(|text| json!({"type": "text", "text": text})).into_iter().collect();
    }
    let mut parts: Vec<_> = result["content"].as_array().into_iter().flatten().map(part).collect();
    let structured = &result["structuredContent"];
    if !structured.is_null()
        && !parts.iter().filter_map(ContentItem::as_text).any(|text| repeats(text, structured))
    {
        parts.push(ContentItem::text(structured.to_string()));
    }
    let failed = result["isError"] == true;
    let output = ToolOutput::content(parts).with_value(result).with_external_context();
    if failed { output.failed() } else { output }
}

/// Servers mostly send structured content as text too, or wrap their text in an object of one field.
fn repeats(text: &str, structured: &Value) -> bool {
    let only =
        structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    only.is_some_and(|only| only == text)
        || serde_json::from_str::<Value>(text)
            .is_ok_and(|parsed| parsed == *structured || Some(&parsed) == only)
}

fn part(block: &Value) -> ContentItem {
    match (block["type"].as_str(), block["text"].as_str()) {
        (Some("text"), Some(text)) => ContentItem::text(text),
        (Some("image"), _) => image(&block["data"]),
        (Some("audio"), _) => binary(&block["data"], &block["mimeType"]),
        (Some("resource"), _) => match &block["resource"] {
            resource if resource["blob"].is_string() => binary(&resource["blob"], &resource["mimeType"]),
            resource => {
                let [uri, text] = ["uri", "text"].map(|key| resource[key].as_str().unwrap_or_default());
                ContentItem::text(format!("Resource {uri}:\n{text}"))
            }
        },
        _ => ContentItem::text(block.to_string()),
    }
}

/// An image if it may be one, or else a note of what was left out.
pub(super) fn binary(data: &Value, declared: &Value) -> ContentItem {
    match declared.as_str().map(str::to_ascii_lowercase) {
        Some(kind) if !kind.starts_with("image/") && !["", "application/octet-stream"].contains(&&*kind) => {
            let size = data.as_str().unwrap_or_default().len() / 4 * 3;
            ContentItem::text(format!("[{size} bytes of {kind} data are left out: only images can be shown]"))
        }
        _ => image(data),
    }
}

/// It gets its real type, or becomes a note, as it enters the history.
fn image(data: &Value) -> ContentItem {
    ContentItem::image(format!("data:application/octet-stream;base64,{}", data.as_str().unwrap_or_default()))
}
