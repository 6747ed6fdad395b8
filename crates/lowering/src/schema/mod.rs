mod limits;

use toolyard_protocol::{Holds, JsonMap, JsonTree, Schema, Subschema, rewrite_subschemas};
use toolyard_tools::{flatten_root, respell_old_drafts};

pub use self::limits::has_rich_pattern;
use crate::Rules;
use crate::tools::{Form, Target};

fn is_type_name(name: &JsonTree) -> bool {
    ["object", "array", "string", "number", "integer", "boolean", "null"].iter().any(|known| name == known)
}

fn has_type(schema: &JsonMap, wanted: &str) -> bool {
    schema["type"] == wanted || schema["type"].items().iter().any(|name| *name == wanted)
}

/// A copy that spells out what APIs refuse to assume, and accepts at least the same arguments.
/// `None` if the schema rules out an object.
pub(crate) fn wire_copy(parameters: &Schema, target: Target) -> Option<Schema> {
    let parameters = parameters.to_tree();
    let mut root = match flatten_root(&parameters).map_or(parameters, JsonTree::from) {
        JsonTree::Null | JsonTree::Bool(true) => JsonMap::default(),
        JsonTree::Object(root) if !root.has("type") || has_type(&root, "object") => root,
        _ => return None,
    };
    root.insert("type", "object");
    if root["properties"] == JsonTree::Null {
        root.insert("properties", JsonMap::default());
    }
    if target.rules == Rules::Messages {
        limits::describe_odd_properties(&mut root);
    }
    let mut root = JsonTree::from(root);
    let unfilled = root.clone();
    rewrite_subschemas(&mut root, |schema| fill_gaps(schema, Subschema::root(&unfilled), target));
    Some(root.into())
}

fn fill_gaps(schema: &mut JsonMap, original: Subschema<'_>, target: Target) {
    // Not JSON Schema as the APIs read it, and each would fail the whole request.
    schema.retain(|keyword, value| match keyword {
        "required" => value.is_array(),
        "properties" => value.is_object(),
        "additionalItems" => value.is_object(),
        // An anchor is left to the API.
        "$ref" => value.as_str().is_some_and(|reference| {
            original.resolve(reference).is_some()
                || reference.starts_with('#') && !reference.starts_with("#/")
        }),
        "type" if value.is_array() => value.items().iter().all(is_type_name),
        "type" => is_type_name(value),
        _ => true,
    });
    respell_old_drafts(schema);
    limits::describe_rich_patterns(schema);
    if target.form == Form::Functions {
        limits::describe_costly_bounds(schema);
        for (_, named) in schema.iter_mut().filter(|(keyword, _)| Holds::of(keyword) == Some(Holds::ByName)) {
            let JsonTree::Object(named) = named else { continue };
            named
                .iter_mut()
                .filter(|(_, it)| **it == true)
                .for_each(|(_, it)| *it = JsonMap::default().into());
        }
    }
    if has_type(schema, "object") && !schema.has("properties") {
        schema.insert("properties", JsonMap::default());
        // A server that turns schemas into grammars would otherwise allow only `{}` here.
        schema.get_or_insert("additionalProperties", true);
    }
    if has_type(schema, "array") && matches!(schema["items"], JsonTree::Null | JsonTree::Bool(true)) {
        schema.insert("items", JsonMap::default());
    }
}
