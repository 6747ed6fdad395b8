use toolyard_protocol::{JsonMap, JsonTree};

/// Respells one subschema's tuple and exclusive bounds as JSON Schema 2020-12 has them.
pub fn respell_old_drafts(schema: &mut JsonMap) {
    if schema["items"].is_array() {
        let (first, rest) = (schema.remove("items"), schema.remove("additionalItems"));
        if let Some(first) = first.filter(|first| !first.items().is_empty()) {
            schema.insert("prefixItems", first);
        }
        if let Some(rest) = rest {
            schema.insert("items", rest);
        }
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let JsonTree::Bool(is_exclusive) = schema[exclusive] else { continue };
        match is_exclusive.then(|| schema.remove(inclusive)).flatten() {
            Some(bound) => schema.insert(exclusive, bound),
            None => _ = schema.remove(exclusive),
        }
    }
}

/// Tells the model in words what a keyword may no longer say.
pub fn add_to_description(schema: &mut JsonMap, note: &str) {
    let description = format!("{} {note}", schema["description"].as_str().unwrap_or_default());
    schema.insert("description", description.trim_start());
}
