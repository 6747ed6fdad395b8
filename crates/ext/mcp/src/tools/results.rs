//! A tool's result: blocks for the model, and the raw whole for scripts and hooks.

use std::cell::LazyCell;
use std::sync::LazyLock;

use serde_json::json;
use toolyard_extension_api::{ContentItem, Json, JsonRef, Schema, ToolOutput};

use crate::json::{content_hash, pick};

/// A part takes many times the memory of a tiny block, so later blocks share one.
const MAX_PARTS: usize = 1000;

/// What a script receives.
pub(super) fn schema(structured: Option<Json>) -> Schema {
    static PLAIN: LazyLock<Schema> = LazyLock::new(|| {
        let text = json!({"type": "string"});
        let block = json!({"type": "object", "properties": {"type": text, "text": text}, "additionalProperties": true});
        let properties = json!({
            "content": {"type": "array", "items": block},
            "isError": {"type": "boolean"},
            "structuredContent": {},
        });
        json!({"type": "object", "properties": properties, "required": ["content"]}).into()
    });
    let Some(structured) = structured else { return PLAIN.clone() };
    let properties = Json::from(PLAIN.json().at("properties")).with("structuredContent", structured);
    PLAIN.json().with("properties", properties).into()
}

pub(super) fn output(mut result: Json) -> ToolOutput {
    let content = result.at("content");
    if !content.is_array() {
        let text = (!content.is_null()).then(|| content.as_str().unwrap_or(content.text().into()));
        let blocks = Json::array(text.map(|text| Json::object([("type", "text"), ("text", &*text)])));
        result = result.with("content", blocks);
    }
    let [content, structured, is_error] = pick(result.view(), ["content", "structuredContent", "isError"]);
    let mut parts = Parts::default();
    content.items().for_each(|block| parts.push(part(block)));
    let mut parts = parts.finish();
    if !structured.is_null() && !is_repeated(structured, &parts) {
        parts.push(ContentItem::text(structured.text()));
    }
    let failed = is_error.as_bool() == Some(true);
    let output = ToolOutput::content(parts).with_mcp_result(result).with_external_context();
    if failed { output.failed() } else { output }
}

/// Gathers what the model gets, in memory that is in proportion to its text.
#[derive(Default)]
pub(super) struct Parts {
    first: Vec<ContentItem>,
    later_text: String,
    later_images: usize,
}

impl Parts {
    pub(super) fn push(&mut self, part: ContentItem) {
        match part.as_text() {
            _ if self.first.len() < MAX_PARTS => self.first.push(part),
            Some(text) => self.later_text.extend([text, "\n"]),
            None => self.later_images += 1,
        }
    }

    pub(super) fn finish(self) -> Vec<ContentItem> {
        let Self { mut first, mut later_text, later_images } = self;
        if later_text.pop().is_some() {
            first.push(ContentItem::text(later_text));
        }
        if later_images > 0 {
            first.push(ContentItem::text(format!(
                "[{later_images} images are left out: they come after the limit of {MAX_PARTS} blocks]"
            )));
        }
        first
    }
}

/// Servers mostly send structured content as text too, or wrap their text in an object of one field.
fn is_repeated(structured: JsonRef<'_>, parts: &[ContentItem]) -> bool {
    let mut fields = structured.fields().map(|(_, value)| value);
    let only = fields.next().filter(|_| fields.next().is_none());
    let only_text = only.and_then(JsonRef::as_str);
    let hashes = LazyCell::new(|| [Some(structured), only].map(|form| form.map(content_hash)));
    parts.iter().filter_map(ContentItem::as_text).any(|text| {
        only_text.as_deref() == Some(text)
            || Json::parse_within(text, usize::MAX).is_ok_and(|parsed| {
                [Some(structured), only].contains(&Some(parsed.view()))
                    || hashes.contains(&Some(content_hash(parsed.view())))
            })
    })
}

pub(crate) fn part(block: JsonRef<'_>) -> ContentItem {
    let [kind, text, data, declared, resource] =
        pick(block, ["type", "text", "data", "mimeType", "resource"]);
    match (kind.as_str().as_deref(), text.as_str()) {
        (Some("text"), Some(text)) => ContentItem::text(text),
        (Some("image"), _) => image(data),
        (Some("audio"), _) => binary(data, declared),
        (Some("resource"), _) => match pick(resource, ["uri", "text", "blob", "mimeType"]) {
            [_, _, blob, declared] if blob.as_str().is_some() => binary(blob, declared),
            [uri, text, ..] => {
                let [uri, text] = [uri, text].map(|field| field.as_str().unwrap_or_default());
                ContentItem::text(format!("Resource {uri}:\n{text}"))
            }
        },
        _ => ContentItem::text(block.text()),
    }
}

/// An image if it may be one, or else a note of what was left out.
pub(super) fn binary(data: JsonRef<'_>, declared: JsonRef<'_>) -> ContentItem {
    match declared.as_str().map(|kind| kind.to_ascii_lowercase()) {
        Some(kind) if !kind.starts_with("image/") && !["", "application/octet-stream"].contains(&&*kind) => {
            let size = data.as_str().unwrap_or_default().len() / 4 * 3;
            ContentItem::text(format!("[{size} bytes of {kind} data are left out: only images can be shown]"))
        }
        _ => image(data),
    }
}

/// It gets its real type, or becomes a note, as it enters the history.
fn image(data: JsonRef<'_>) -> ContentItem {
    ContentItem::image(format!("data:application/octet-stream;base64,{}", data.as_str().unwrap_or_default()))
}
