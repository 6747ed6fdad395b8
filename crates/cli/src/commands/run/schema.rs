//! `--output-schema`

use std::path::Path;

use serde_json::Value;
use toolyard::{Schema, SchemaCheck, SchemaError, Thread};

use crate::failure::Failure;
use crate::files;

/// A turn takes any answer for a schema that does not compile, so that is refused here.
pub(super) fn read(path: &Path) -> Result<Schema, Failure> {
    let unusable = |cause: String| {
        Failure::Usage(format!(
            "cannot use {}: {cause}; --output-schema takes a file with a JSON Schema",
            path.display()
        ))
    };
    let value: Value = files::read_json(path).map_err(unusable)?;
    if !value.is_object() {
        return Err(unusable("it is no JSON object".into()));
    }
    let schema = Schema::from(value);
    match SchemaCheck::new(schema.clone()).validate(&Value::Null) {
        Err(error @ SchemaError::Unusable(_)) => Err(unusable(error.to_string())),
        _ => Ok(schema),
    }
}

/// A turn that goes on keeps the schema that it started with, so `given` may only repeat it.
pub(super) fn of_turn(thread: &Thread, given: Option<Schema>) -> Result<Option<Schema>, Failure> {
    let own = thread.output_schema();
    if given.is_some() && given != own {
        return Err(Failure::Usage(
            "the turn did not start with this schema; leave out --output-schema, or give a prompt".into(),
        ));
    }
    Ok(own)
}

/// A turn also completes when a content filter cuts its answer off.
pub(super) fn check(schema: &Schema, answer: &str) -> Result<(), Failure> {
    let value = toolyard::Json::parse(answer).map_err(|error| format!("it is not JSON ({error})"));
    value
        .and_then(|value| {
            SchemaCheck::new(schema.clone()).validate(&value).map_err(|fault| fault.to_string())
        })
        .map_err(|fault| Failure::Failed(format!("the answer misses the output schema: {fault}; ask again")))
}
