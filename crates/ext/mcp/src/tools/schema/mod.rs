//! A server's schemas as JSON Schema 2020-12 that providers take, with their meaning kept.
//!
//! An absent root `type`, `properties` or `items` is left as it is: lowering fills those in for every provider.

mod dialect;
mod references;
mod root;

use serde_json::{Map, Value, json};

pub(crate) const DEFAULT_MAX_BYTES: usize = 1024 * 1024;
const MAX_DEPTH: usize = 128;

const MAPS_OF_SCHEMAS: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const LISTS_OF_SCHEMAS: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMAS: [&str; 11] = [
    "items",
    "additionalProperties",
    "unevaluatedProperties",
    "unevaluatedItems",
    "propertyNames",
    "contains",
    "contentSchema",
    "not",
    "if",
    "then",
    "else",
];

type Object = Map<String, Value>;

/// The parameters for the spec, and the whole schema if they accept more than it does.
///
/// The error completes the sentence "its `inputSchema` …".
#[doc(hidden)]
pub fn convert_schema(input: &Value) -> Result<(Value, Option<Value>), String> {
    check_depth(input)?;
    let mut whole = match input {
        Value::Null | Value::Bool(true) => json!({}),
        Value::Object(schema) => root::as_schema(schema.clone()).into(),
        _ => return Err("is not a schema".into()),
    };
    visit(&mut whole, dialect::update);
    let is_object = |name: &Value| name == "object";
    match &whole["type"] {
        Value::Null => {}
        Value::Array(names) if names.iter().any(is_object) => {}
        name if is_object(name) => {}
        other => return Err(format!("does not describe an object: its type is {other}")),
    }
    references::mend(&mut whole);
    Ok(match root::flatten(&whole) {
        Some(mut flat) => {
            // A reference may have led to properties outside the keywords, such as OpenAPI's `components`.
            visit(&mut flat, dialect::update);
            references::mend(&mut flat);
            (flat, Some(whole))
        }
        None => (whole, None),
    })
}

/// A tool's `outputSchema`, to stand at `structuredContent` in the schema of a whole result.
pub(super) fn structured_content(output: &Value) -> Option<Value> {
    let fits = check_depth(output).and_then(|()| check_bytes(output, DEFAULT_MAX_BYTES)).is_ok();
    let mut structured = (output.is_object() && fits).then(|| output.clone())?;
    visit(&mut structured, dialect::update);
    references::mend(&mut structured);
    references::rebase(&mut structured, "/properties/structuredContent");
    Some(structured)
}

fn check_depth(schema: &Value) -> Result<(), String> {
    let mut pending = vec![(schema, 1)];
    while let Some((value, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(format!("is nested deeper than the limit of {MAX_DEPTH} levels"));
        }
        let fields = value.as_object().into_iter().flat_map(Map::values);
        pending.extend(fields.chain(value.as_array().into_iter().flatten()).map(|inner| (inner, depth + 1)));
    }
    Ok(())
}

pub(super) fn check_bytes(schema: &Value, limit: usize) -> Result<(), String> {
    match schema.to_string().len() {
        bytes if bytes > limit => Err(format!("has {bytes} bytes, over the limit of {limit}")),
        _ => Ok(()),
    }
}

/// Shows `change` each subschema before those inside it, and never data such as a `default`.
fn visit(root: &mut Value, mut change: impl FnMut(&mut Object)) {
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        let Value::Object(schema) = value else { continue };
        change(schema);
        for (keyword, value) in schema {
            let keyword = keyword.as_str();
            if MAPS_OF_SCHEMAS.contains(&keyword) {
                pending.extend(value.as_object_mut().into_iter().flat_map(Map::values_mut));
            } else if LISTS_OF_SCHEMAS.contains(&keyword) {
                pending.extend(value.as_array_mut().into_iter().flatten());
            } else if SCHEMAS.contains(&keyword) {
                pending.push(value);
            }
        }
    }
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}
