use std::collections::BTreeMap;
use std::mem;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use toolyard_protocol::{Json, JsonMap, JsonTree, Schema, rewrite_subschemas};

/// The schema of the arguments that deserialise to `T`.
pub fn input_schema_for<T: JsonSchema>() -> Schema {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    if let JsonTree::Object(root) = &mut schema {
        // The type's own doc comment is for its maintainers; the tool's description is for the model.
        root.remove("description");
        // Providers refuse a root that is not plainly an object with properties.
        if *root.get_or_insert("type", "object") == "object" {
            root.get_or_insert("properties", JsonMap::default());
        }
        *root = root.iter().collect::<BTreeMap<_, _>>().into_iter().collect();
    }
    schema.into()
}

/// The schema of an answer that deserialises to `T`, which need not be an object.
pub fn answer_schema_for<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize()).into()
}

/// The schema of what `T` serialises to.
pub fn output_schema_for<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize()).into()
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> JsonTree {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let schema = Json::from(settings.into_generator().into_root_schema_for::<T>().to_value());
    let mut schema = schema.view().into();
    rewrite_subschemas(&mut schema, |schema| {
        drop_rust_details(schema);
        order_properties(schema);
    });
    schema
}

/// Type names and widths such as `uint64` cost tokens, and strict mode refuses the latter.
fn drop_rust_details(schema: &mut JsonMap) {
    schema.remove("title");
    let is_width = |format: &str| {
        ["int", "uint", "float", "double"].contains(&format.trim_end_matches(char::is_numeric))
    };
    if schema["format"].as_str().is_some_and(is_width) {
        schema.remove("format");
    }
}

/// A model writes fields in the order that it is shown. `schemars` sorts them, and only `required` keeps the type's order.
fn order_properties(schema: &mut JsonMap) {
    let required = schema["required"].clone();
    let Some(JsonTree::Object(properties)) = schema.get_mut("properties") else { return };
    let mut optional = mem::take(properties);
    for name in required.items().iter().filter_map(JsonTree::as_str) {
        optional.remove(name).into_iter().for_each(|property| properties.insert(name, property));
    }
    optional.iter_mut().for_each(|(name, property)| properties.insert(name, mem::take(property)));
}
