use serde_json::{Value, json};
use toolyard_tools::strict_mode_fault;

/// A strict object whose only property has this schema.
fn holding(schema: Value) -> Value {
    json!({"type": "object", "properties": {"x": schema}, "required": ["x"], "additionalProperties": false})
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!({"type": "string"}), |inner, _| holding(inner))
}

#[test]
fn closed_objects_with_required_typed_fields_qualify() {
    for schema in [
        holding(json!({"type": ["string", "null"], "format": "date"})),
        holding(json!({"anyOf": [nested(1), {"type": "array", "items": {"$ref": "#"}}]})),
        nested(10),
    ] {
        assert_eq!(strict_mode_fault(&schema.clone().into()), None, "{schema}");
    }
}

#[test]
fn a_schema_that_does_not_qualify_is_told_why() {
    let open = json!({"type": "object", "properties": {}});
    let mut optional = nested(1);
    optional["required"] = json!([]);
    let mut defining = nested(1);
    defining["$defs"] = json!({"open": open});
    let not_closed = "an object in it lacks `additionalProperties: false`";
    for (schema, fault) in [
        (json!({"type": "array"}), "its root is not a plain object"),
        (json!(true), "its root is not a plain object"),
        (holding(json!({"type": "array", "items": open})), not_closed),
        (holding(json!({"anyOf": [open]})), not_closed),
        (defining, not_closed),
        (holding(optional), "its property `x` is optional"),
        (holding(json!({"oneOf": []})), "it uses `oneOf`"),
        (holding(json!(true)), "a part of it has no type"),
        (holding(json!({"type": "string", "format": "uri"})), "it uses the format `uri`"),
        (holding(json!({"enum": Vec::from_iter(0..1_001)})), "it has over 1000 enum values"),
        (nested(11), "it is nested over 10 levels deep"),
    ] {
        assert_eq!(strict_mode_fault(&schema.clone().into()).as_deref(), Some(fault));
    }
}
