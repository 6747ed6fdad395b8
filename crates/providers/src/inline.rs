//! Decoders read an event as a tree, which sorts keys, rounds numbers and takes many times the memory of its text.
//! So a call's arguments that come as an object are first put in a string, as most servers send them, and what is left
//! may have only so many values.

use std::borrow::Cow;

use toolyard_extension_api::{Json, JsonRef, ModelErrorKind as Kind};

use crate::failure::Failure;
use crate::json_end::JsonEnd;

/// Of one event, besides a call's arguments.
pub(crate) const MAX_EVENT_VALUES: usize = 100_000;
/// No API has a call further inside an event.
const MAX_CALL_DEPTH: usize = 8;

/// The text of an event, fit to be read as a tree.
pub(crate) fn with_quoted_arguments(data: &str) -> Result<Cow<'_, str>, Failure> {
    let mut end = JsonEnd::default();
    end.push(if data.len() > MAX_EVENT_VALUES { data.as_bytes() } else { &[] });
    let may_be_dense = end.values() >= MAX_EVENT_VALUES;
    if !may_be_dense && !has_inline(data, "\"arguments\"") && !has_inline(data, "\"input\"") {
        return Ok(data.into());
    }
    let event = match Json::parse_within(data, usize::MAX) {
        Ok(event) => quoted(event.view(), "", 0),
        Err(error) if may_be_dense => {
            return Err(Failure::new(Kind::InvalidResponse, format!("an event cannot be read: {error}")));
        }
        // The decoder knows whether this event has to be JSON.
        Err(_) => return Ok(data.into()),
    };
    if event.view().values() > MAX_EVENT_VALUES {
        let detail = format!(
            "an event has more values than the limit of {MAX_EVENT_VALUES}, besides its calls' arguments"
        );
        return Err(Failure::new(Kind::InvalidResponse, detail));
    }
    Ok(event.to_string().into())
}

fn has_inline(data: &str, key: &str) -> bool {
    data.split(key)
        .skip(1)
        .any(|rest| rest.trim_start_matches([':', ' ', '\t', '\r', '\n']).starts_with(['{', '[']))
}

/// `part` stands under the key `under`, or in a list that does.
fn quoted(part: JsonRef<'_>, under: &str, depth: usize) -> Json {
    let leads_to_calls = matches!(
        under,
        "" | "choices"
            | "delta"
            | "message"
            | "tool_calls"
            | "function"
            | "function_call"
            | "item"
            | "response"
            | "output"
            | "content"
            | "content_block"
    );
    // What is too long to be let through is not worth taking apart.
    let is_too_long =
        || part.items().nth(MAX_EVENT_VALUES).is_some() || part.fields().nth(MAX_EVENT_VALUES).is_some();
    if !leads_to_calls || depth > MAX_CALL_DEPTH || !(part.is_array() || part.is_object()) || is_too_long() {
        return part.into();
    }
    if part.is_array() {
        return Json::array(part.items().map(|item| quoted(item, under, depth + 1)));
    }
    let arguments = match part.at("type") {
        kind if kind == "tool_use" => Some("input"),
        kind if kind == "function_call" => Some("arguments"),
        _ => matches!(under, "tool_calls" | "function" | "function_call").then_some("arguments"),
    };
    // A response repeats the request's tools, which nothing reads.
    let fields = part.fields().filter(|(name, _)| !(matches!(under, "" | "response") && name == "tools"));
    Json::object(fields.map(|(name, field)| {
        let is_inline = arguments == Some(&name) && (field.is_object() || field.is_array());
        let field = if is_inline { field.text().into() } else { quoted(field, &name, depth + 1) };
        (name, field)
    }))
}
