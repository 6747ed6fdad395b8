//! `--output-schema`

use std::path::Path;

use toolyard::schemas::{Json, SchemaCheck, SchemaError};
use toolyard::{Limits, Schema, Thread};

use crate::failure::Failure;
use crate::files;

pub(super) fn read(path: &Path) -> Result<Schema, Failure> {
    let schema: Schema = files::read_json(path).map_err(|cause| unusable(path, &cause))?;
    if !schema.json().view().is_object() {
        return Err(unusable(path, "it is no JSON object"));
    }
    Ok(schema)
}

/// A turn takes any answer for a schema that does not compile, so that is refused here.
pub(super) fn compile(path: &Path, schema: &Schema, limits: &Limits) -> Result<(), Failure> {
    let limit = limits.max_spec_bytes;
    if schema.json().text().len() > limit {
        return Err(unusable(
            path,
            &format!("it is over the limit of {limit} bytes, which `limits.max_spec_bytes` sets"),
        ));
    }
    match SchemaCheck::new(schema.clone()).validate(Json::default()) {
        Err(error @ SchemaError::Unusable(_)) => Err(unusable(path, &error.to_string())),
        _ => Ok(()),
    }
}

fn unusable(path: &Path, cause: &str) -> Failure {
    Failure::Usage(format!(
        "cannot use {}: {cause}; --output-schema takes a file with a JSON Schema",
        path.display()
    ))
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
