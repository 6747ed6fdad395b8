use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use toolyard_protocol::{Json, JsonMap, Schema, rewrite_subschemas};

/// The schema of the arguments that deserialise to `T`.
pub fn input_schema_for<T: JsonSchema>() -> Schema {
    let schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    if !schema.view().is_object() {
        return schema.into();
    }
    let mut root = JsonMap::from(schema.view());
    // The type's own doc comment is for its maintainers; the tool's description is for the model.
    root.remove("description");
    // Providers refuse a root that is not plainly an object with properties.
    root.insert_missing("type", "object");
    if root.at("type") == "object" {
        root.insert_missing("properties", Json::empty_object());
    }
    Json::object(root.iter().collect::<BTreeMap<_, _>>()).into()
}

/// The schema of an answer that deserialises to `T`, which need not be an object.
pub fn answer_schema_for<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize()).into()
}

/// The schema of what `T` serialises to.
pub fn output_schema_for<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize()).into()
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Json {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let schema = Json::from(settings.into_generator().into_root_schema_for::<T>().to_value());
    rewrite_subschemas(&schema, |schema| {
        drop_rust_details(schema);
        order_properties(schema);
    })
}

/// Type names and widths such as `uint64` cost tokens, and strict mode refuses the latter.
fn drop_rust_details(schema: &mut JsonMap<'_>) {
    schema.remove("title");
    let is_width = |format: &str| {
        ["int", "uint", "float", "double"].contains(&format.trim_end_matches(char::is_numeric))
    };
    if schema.at("format").as_str().is_some_and(|format| is_width(&format)) {
        schema.remove("format");
    }
}

/// A model writes fields in the order that it is shown. `schemars` sorts them, and only `required` keeps the type's order.
fn order_properties(schema: &mut JsonMap<'_>) {
    let required = schema.at("required");
    let mut properties: Vec<_> = schema.at("properties").fields().collect();
    if properties.len() > 1 && required.is_array() {
        properties.sort_by_cached_key(|(name, _)| {
            required.items().position(|it| it == &**name).unwrap_or(usize::MAX)
        });
        let ordered = Json::object(properties);
        schema.insert("properties", ordered);
    }
}
