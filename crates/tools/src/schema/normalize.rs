//! Accepts what models commonly send and can mean only one thing.

use std::collections::HashSet;

use serde_json::Value;

/// The largest integer up to which every `f64` is exact.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;
/// JSON inside strings must not nest deeper than the parser allows outside them.
const MAX_DEPTH: usize = 128;

/// What becomes of JSON that was sent as a string.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strings {
    Keep,
    Unwrap,
}

pub(super) fn holds_json_string(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_start().starts_with(['[', '{']),
        Value::Array(items) => items.iter().any(holds_json_string),
        Value::Object(fields) => fields.values().any(holds_json_string),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Rewrites `1000.0` where an integer is wanted, and JSON sent as a string where no string is allowed.
/// Says whether anything changed.
pub(super) fn normalize(root: &Value, value: &mut Value, strings: Strings) -> bool {
    visit(root, &[root], value, strings, 0)
}

/// `schemas` are all that may describe `value`. A rewrite needs every one of them to rule out a string.
fn visit(root: &Value, schemas: &[&Value], value: &mut Value, strings: Strings, depth: usize) -> bool {
    let worth_a_look = match value {
        Value::Number(number) => number.is_f64(),
        Value::String(_) => strings == Strings::Unwrap && holds_json_string(value),
        Value::Array(_) | Value::Object(_) => true,
        Value::Null | Value::Bool(_) => false,
    };
    if !worth_a_look || schemas.is_empty() || depth > MAX_DEPTH {
        return false;
    }
    let parts = expand(root, schemas);
    let wants = |kind: &str| parts.iter().any(|part| names_type(part, kind));
    let mut changed = false;
    if let Some(float) = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT)
        && wants("integer")
    {
        *value = (float as i64).into();
        return true;
    }
    if let Some(text) = value.as_str()
        && !parts.iter().any(|part| may_be_string(part))
        && let Ok(parsed) = serde_json::from_str::<Value>(text)
        && wants(if parsed.is_array() { "array" } else { "object" })
    {
        *value = parsed;
        changed = true;
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let schemas = children(&parts, "array", |part| item_schema(part, index));
                changed |= visit(root, &schemas, item, strings, depth + 1);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let schemas = children(&parts, "object", |part| field_schema(part, name));
                changed |= visit(root, &schemas, field, strings, depth + 1);
            }
        }
        _ => {}
    }
    changed
}

/// The schemas, with all that their references and combinators reach, each once.
fn expand<'a>(root: &'a Value, schemas: &[&'a Value]) -> Vec<&'a Value> {
    let mut seen = HashSet::new();
    let (mut parts, mut pending) = (Vec::new(), schemas.to_vec());
    while let Some(schema) = pending.pop() {
        if !seen.insert(std::ptr::from_ref(schema)) {
            continue;
        }
        parts.push(schema);
        if let Some(reference) = schema["$ref"].as_str() {
            // What cannot be followed might allow anything.
            pending.push(
                reference.strip_prefix('#').and_then(|path| root.pointer(path)).unwrap_or(&Value::Bool(true)),
            );
        }
        pending.extend(COMBINATORS.iter().filter_map(|&keyword| schema[keyword].as_array()).flatten());
    }
    parts
}

pub(super) const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

fn children<'a>(
    parts: &[&'a Value],
    kind: &str,
    child: impl Fn(&'a Value) -> Option<&'a Value>,
) -> Vec<&'a Value> {
    parts
        .iter()
        .filter(|part| part.get("type").is_none() || names_type(part, kind))
        .filter_map(|part| child(part))
        .collect()
}

pub(super) fn item_schema(array: &Value, index: usize) -> Option<&Value> {
    let by_position = array["prefixItems"].get(index).or_else(|| array["items"].get(index));
    by_position.or_else(|| array.get("items").filter(|items| !items.is_array()))
}

pub(super) fn field_schema<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let rest = object.get("additionalProperties").filter(|_| object.get("patternProperties").is_none());
    object["properties"].get(name).or(rest)
}

fn names_type(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|named| named == kind),
        named => named == kind,
    }
}

/// Judges the schema's own keywords only: `expand` has listed those that it refers to.
fn may_be_string(schema: &Value) -> bool {
    if schema.get("type").is_some() {
        return names_type(schema, "string");
    }
    let refers = COMBINATORS.iter().chain(&["$ref"]).any(|&keyword| schema.get(keyword).is_some());
    !refers && schema != false
}
