//! Reads fields, whose shape varies from server to server.

use serde_json::Value;

/// Where Gemini puts a thought signature, on a call or on a message.
pub(super) const EXTRA_CONTENT: &str = "extra_content";

/// Servers write an absent string as nothing, as null or as `""`.
pub(super) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The elements of a list, or a lone object that stands for a list of one.
pub(super) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}
