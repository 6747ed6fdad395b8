//! A server's schemas as JSON Schema 2020-12 that providers take, with their meaning, order and digits kept.
//!
//! An absent root `type`, `properties` or `items` is left as it is: lowering fills those in for every provider.

mod dialect;
mod references;
mod root;

use toolyard_extension_api::{Json, Schema, SchemaTree, flatten_root, rewrite_subschemas};

pub(crate) const DEFAULT_MAX_BYTES: usize = 1024 * 1024;

/// The parameters for the spec, and the whole schema if they accept more than it does.
///
/// The error completes the sentence "its `inputSchema` …".
pub fn convert_schema(input: &Json) -> Result<(Schema, Option<Schema>), String> {
    let whole = match input.view() {
        schema if schema.is_object() => root::as_schema(input),
        any if any.is_null() || any == true => Json::empty_object(),
        _ => return Err("is not a schema".into()),
    };
    let whole = updated(&whole);
    let tree = SchemaTree::new(&whole);
    if let Some(other) = tree.root().get("type").filter(|_| !tree.root().has_type("object")) {
        return Err(format!("does not describe an object: its type is {other}"));
    }
    let Some(flat) = flatten_root(tree.root()) else { return Ok((whole.into(), None)) };
    let flat = references::keep_targets(&flat, tree.root());
    drop(tree);
    // A reference may have led to properties outside the keywords, such as OpenAPI's `components`.
    Ok((updated(&flat).into(), Some(whole.into())))
}

fn updated(schema: &Json) -> Json {
    references::mend(rewrite_subschemas(schema, dialect::update))
}

/// A tool's `outputSchema`, to stand at `structuredContent` in the schema of a whole result.
pub(super) fn structured_content(output: &Json) -> Option<Json> {
    let fits = output.view().is_object() && check_bytes(output, DEFAULT_MAX_BYTES).is_ok();
    fits.then(|| references::rebase(updated(output), "/properties/structuredContent"))
}

pub(super) fn check_bytes(schema: &Json, limit: usize) -> Result<(), String> {
    match schema.text().len() {
        bytes if bytes > limit => Err(format!("has {bytes} bytes, over the limit of {limit}")),
        _ => Ok(()),
    }
}
