use toolyard_protocol::JsonMap;

/// Respells one subschema's tuple and exclusive bounds as JSON Schema 2020-12 has them.
pub fn respell_old_drafts(schema: &mut JsonMap<'_>) {
    if schema.at("items").is_array() {
        let (first, rest) = (schema.remove("items"), schema.remove("additionalItems"));
        if let Some(first) = first.filter(|first| first.text() != "[]") {
            schema.insert("prefixItems", first);
        }
        if let Some(rest) = rest {
            schema.insert("items", rest);
        }
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(is_exclusive) = schema.at(exclusive).as_bool() else { continue };
        match is_exclusive.then(|| schema.remove(inclusive)).flatten() {
            Some(bound) => schema.insert(exclusive, bound),
            None => _ = schema.remove(exclusive),
        }
    }
}

/// Tells the model in words what a keyword may no longer say.
pub fn add_to_description(schema: &mut JsonMap<'_>, note: &str) {
    let description = format!("{} {note}", schema.at("description").as_str().unwrap_or_default());
    schema.insert("description", description.trim_start());
}
