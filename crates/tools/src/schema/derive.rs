use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};
use toolyard_protocol::Schema;

/// The schema of the arguments that deserialise to `T`.
pub fn input_schema_for<T: JsonSchema>() -> Schema {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    if let Some(root) = schema.as_object_mut() {
        // The type's own doc comment is for its maintainers; the tool's description is for the model.
        root.remove("description");
        // Providers refuse a root that is not plainly an object with properties.
        if root.entry("type").or_insert(json!("object")) == "object" {
            root.entry("properties").or_insert(json!({}));
        }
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

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let settings = settings.with_transform(RecursiveTransform(drop_rust_details));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Type names and widths such as `uint64` cost tokens, and strict mode refuses the latter.
fn drop_rust_details(schema: &mut schemars::Schema) {
    schema.remove("title");
    let is_width = |format: &str| {
        ["int", "uint", "float", "double"].contains(&format.trim_end_matches(char::is_numeric))
    };
    if schema.get("format").and_then(Value::as_str).is_some_and(is_width) {
        schema.remove("format");
    }
}
