//! A JSON Schema in brief.

use serde_json::Value;

/// The required ones first, then by name, so that the order of a JSON map does not matter.
fn fields(schema: &Value) -> Vec<(&String, &Value, bool)> {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<_> = properties.map(|(name, field)| (name, field, required(name))).collect();
    fields.sort_by_key(|&(name, _, required)| (!required, name));
    fields
}

/// The whole shape on one line.
pub(super) fn brief(schema: &Value) -> String {
    let field =
        |(name, field, required)| format!("{name}{}: {}", if required { "" } else { "?" }, brief(field));
    let of_type = |kind: &Value| match kind.as_str() {
        Some("array") => format!("[{}]", brief(&schema["items"])),
        Some("object") if fields(schema).is_empty() && schema["additionalProperties"].is_object() => {
            format!("{{[key]: {}}}", brief(&schema["additionalProperties"]))
        }
        Some("object") if schema["properties"].is_object() => {
            format!("{{{}}}", fields(schema).into_iter().map(field).collect::<Vec<_>>().join(", "))
        }
        Some(kind) => kind.to_owned(),
        None => "any".to_owned(),
    };
    let choices: Vec<_> = if let Some(value) = schema.get("const") {
        vec![value.to_string()]
    } else if let Some(values) = schema["enum"].as_array() {
        values.iter().map(Value::to_string).collect()
    } else if let Some(variants) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        variants.iter().map(brief).collect()
    } else if let Some(kinds) = schema["type"].as_array() {
        kinds.iter().map(of_type).collect()
    } else {
        vec![of_type(&schema["type"])]
    };
    choices.join("|")
}
