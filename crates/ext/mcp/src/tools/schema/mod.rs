//! A server's schemas as JSON Schema 2020-12 that providers take, with their meaning, order and digits kept.
//!
//! An absent root `type`, `properties` or `items` is left as it is: lowering fills those in for every provider.

mod dialect;
mod references;
mod root;

use toolyard_extension_api::{Json, JsonMap, JsonTree, Schema, Subschema, flatten_root, rewrite_subschemas};

pub(crate) const DEFAULT_MAX_BYTES: usize = 1024 * 1024;

/// The parameters for the spec, and the whole schema if they accept more than it does.
///
/// The error completes the sentence "its `inputSchema` …".
#[doc(hidden)]
pub fn convert_schema(input: &Json) -> Result<(Schema, Option<Schema>), String> {
    let mut whole = JsonTree::Object(match input.view().into() {
        JsonTree::Null | JsonTree::Bool(true) => JsonMap::default(),
        JsonTree::Object(schema) => root::as_schema(schema),
        _ => return Err("is not a schema".into()),
    });
    rewrite_subschemas(&mut whole, dialect::update);
    if let Some(other) = whole.get("type").filter(|_| !Subschema::root(&whole).has_type("object")) {
        return Err(format!("does not describe an object: its type is {other}"));
    }
    if input.text().contains("$ref") {
        references::mend(&mut whole);
    }
    let Some(mut flat) = flatten_root(&whole).map(JsonTree::from) else { return Ok((whole.into(), None)) };
    references::keep_targets(&mut flat, &whole);
    // A reference may have led to properties outside the keywords, such as OpenAPI's `components`.
    rewrite_subschemas(&mut flat, dialect::update);
    references::mend(&mut flat);
    Ok((flat.into(), Some(whole.into())))
}

/// A tool's `outputSchema`, to stand at `structuredContent` in the schema of a whole result.
pub(super) fn structured_content(output: &Json) -> Option<Json> {
    let fits = output.view().is_object() && check_bytes(output, DEFAULT_MAX_BYTES).is_ok();
    let mut structured = fits.then(|| JsonTree::from(output.view()))?;
    rewrite_subschemas(&mut structured, dialect::update);
    if output.text().contains("$ref") {
        references::mend(&mut structured);
        references::rebase(&mut structured, "/properties/structuredContent");
    }
    Some(Json::from(&structured))
}

/// Comes before any tree is built, and so bounds its memory.
pub(super) fn check_bytes(schema: &Json, limit: usize) -> Result<(), String> {
    match schema.text().len() {
        bytes if bytes > limit => Err(format!("has {bytes} bytes, over the limit of {limit}")),
        _ => Ok(()),
    }
}
