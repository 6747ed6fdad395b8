//! Holds an answer to its schema where the provider could not.

use toolyard_extension_api::{Schema, SchemaCheck, SchemaError};

/// How `text` misses `schema`, if it does. A schema that does not compile rules nothing out.
pub(crate) fn fault(schema: &Schema, text: &str) -> Option<String> {
    match serde_json::from_str(text).map(|value| SchemaCheck::new(schema.clone()).validate(&value)) {
        Err(error) => Some(format!("it is not bare JSON ({error})")),
        Ok(Err(SchemaError::Mismatch(fault))) => Some(fault),
        Ok(_) => None,
    }
}
