mod limits;
mod root;

use serde_json::{Map, Value, json};

pub use self::limits::has_rich_pattern;
use crate::Rules;
use crate::tools::{Form, Target};

const MAPS_OF_SCHEMAS: [&str; 6] =
    ["properties", "dependencies", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const SCHEMAS_OR_LISTS: [&str; 14] = [
    "additionalItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalProperties",
    "contains",
    "anyOf",
    "oneOf",
    "allOf",
    "if",
    "then",
    "else",
];

fn is_type_name(name: &Value) -> bool {
    ["object", "array", "string", "number", "integer", "boolean", "null"].iter().any(|known| name == known)
}

fn has_type(schema: &Map<String, Value>, wanted: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == wanted),
        other => other.is_some_and(|name| name == wanted),
    }
}

/// A copy that spells out what APIs refuse to assume, and accepts at least the same arguments.
/// `None` if the schema rules out an object.
pub(crate) fn wire_copy(parameters: &Value, target: Target) -> Option<Value> {
    let mut root = match parameters {
        Value::Null | Value::Bool(true) => Map::new(),
        Value::Object(root) if !root.contains_key("type") || has_type(root, "object") => root.clone(),
        _ => return None,
    };
    root.insert("type".into(), "object".into());
    if root.get("properties").is_none_or(Value::is_null) {
        root.insert("properties".into(), json!({}));
    }
    root::flatten(&mut root, parameters);
    if target.rules == Rules::Messages {
        limits::describe_odd_properties(&mut root);
    }
    let mut root = Value::Object(root);
    let unfilled = root.clone();
    fill_gaps(&mut root, &unfilled, target);
    Some(root)
}

/// Tells the model in words what a keyword may no longer say.
fn add_note(schema: &mut Map<String, Value>, note: &str) {
    let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{before} {note}").trim_start().to_owned();
    schema.insert("description".into(), description.into());
}

fn fill_gaps(root: &mut Value, original: &Value, target: Target) {
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        let Value::Object(schema) = value else { continue };
        // Not JSON Schema as the APIs read it, and each would fail the whole request.
        schema.retain(|keyword, value| match (keyword.as_str(), &*value) {
            ("required", required) => required.is_array(),
            ("properties", properties) => properties.is_object(),
            ("$ref", target) => {
                target.as_str().and_then(|target| target.strip_prefix('#')).is_some_and(|path| {
                    // An anchor or an escaped path is left to the API.
                    !path.starts_with('/') || path.contains('%') || original.pointer(path).is_some()
                })
            }
            ("type", Value::Array(names)) => names.iter().all(is_type_name),
            ("type", name) => is_type_name(name),
            _ => true,
        });
        limits::update_old_drafts(schema);
        limits::describe_rich_patterns(schema);
        if target.form == Form::Functions {
            limits::describe_costly_bounds(schema);
        }
        if has_type(schema, "object") && schema.get("properties").is_none_or(Value::is_null) {
            schema.insert("properties".into(), json!({}));
            // A server that turns schemas into grammars would otherwise allow only `{}` here.
            schema.entry("additionalProperties").or_insert(true.into());
        }
        if has_type(schema, "array")
            && schema.get("items").is_none_or(|items| items.is_null() || items == true)
        {
            schema.insert("items".into(), json!({}));
        }
        for (keyword, value) in schema {
            if MAPS_OF_SCHEMAS.contains(&keyword.as_str()) {
                for member in value.as_object_mut().into_iter().flat_map(Map::values_mut) {
                    if member == true && target.form == Form::Functions {
                        *member = json!({});
                    }
                    pending.push(member);
                }
            } else if SCHEMAS_OR_LISTS.contains(&keyword.as_str()) {
                match value {
                    Value::Array(schemas) => pending.extend(schemas),
                    schema => pending.push(schema),
                }
            }
        }
    }
}
