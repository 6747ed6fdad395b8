//! JSON that keeps its order and digits, and JSON Schemas.

pub use toolyard_extension_api::{
    Holds, Json, JsonError, JsonKind, JsonMap, JsonRef, Schema, SchemaCheck, SchemaError, SchemaTree,
    Subschema, answer_schema_for, input_schema_for, output_schema_for, strict_mode_fault,
};
