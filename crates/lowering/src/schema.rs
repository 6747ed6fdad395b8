mod limits;

use std::cell::LazyCell;

use toolyard_protocol::{Holds, Json, JsonKind, JsonMap, Schema, SchemaTree, Subschema, rewrite_subschemas};
use toolyard_tools::{flatten_root, misuse_of_keyword, respell_old_drafts};

pub use self::limits::has_rich_pattern;
use crate::Rules;
use crate::target::{Form, Target};

fn has_type(schema: &JsonMap<'_>, wanted: &str) -> bool {
    schema.at("type") == wanted || schema.at("type").items().any(|name| name == wanted)
}

/// A copy that spells out what APIs refuse to assume, and accepts at least the same arguments.
/// `None` if the schema rules out an object.
pub(crate) fn wire_copy(parameters: &Schema, target: Target) -> Option<Schema> {
    let flat = flatten_root(parameters.to_tree().root()).unwrap_or_else(|| parameters.json().clone());
    let mut root = JsonMap::from(flat.view());
    let may_be_object = match flat.view().kind() {
        JsonKind::Object => !root.has("type") || has_type(&root, "object"),
        _ => flat.view().is_null() || flat.view() == true,
    };
    if !may_be_object {
        return None;
    }
    root.insert("type", "object");
    if root.at("properties").is_null() {
        root.insert("properties", Json::empty_object());
    }
    if target.rules == Rules::Messages {
        limits::describe_odd_properties(&mut root);
    }
    let root = Json::from(root);
    let unfilled = LazyCell::new(|| SchemaTree::new(&root));
    Some(rewrite_subschemas(&root, |schema| fill_gaps(schema, || unfilled.root(), target)).into())
}

/// APIs follow only a reference that starts at the root. An anchor is left to them.
fn can_be_followed(reference: &str, root: Subschema<'_>) -> bool {
    let local = reference
        .strip_prefix(root.at("$id").as_str().unwrap_or_default().trim_end_matches('#'))
        .unwrap_or(reference);
    local.starts_with('#') && root.resolve(local).is_some()
        || reference.starts_with('#') && !reference.starts_with("#/")
}

fn fill_gaps<'a>(schema: &mut JsonMap<'_>, root: impl Fn() -> Subschema<'a>, target: Target) {
    // Not JSON Schema as the APIs read it, and each would fail the whole request.
    schema.retain(|keyword, value| match keyword {
        "required" | "properties" | "type" => misuse_of_keyword(keyword, value).is_none(),
        "additionalItems" => value.is_object(),
        "$ref" => value.as_str().is_some_and(|reference| can_be_followed(&reference, root())),
        _ => true,
    });
    respell_old_drafts(schema);
    limits::describe_rich_patterns(schema);
    if target.form == Form::Functions {
        limits::describe_costly_bounds(schema);
        schema.replace(|keyword, named| {
            let has_true =
                Holds::of(keyword) == Some(Holds::ByName) && named.fields().any(|(_, it)| it == true);
            let spelt_out = named
                .fields()
                .map(|(name, it)| (name, if it == true { Json::empty_object() } else { it.into() }));
            has_true.then(|| Json::object(spelt_out))
        });
    }
    if has_type(schema, "object") && !schema.has("properties") {
        schema.insert("properties", Json::empty_object());
        // A server that turns schemas into grammars would otherwise allow only `{}` here.
        schema.insert_missing("additionalProperties", true);
    }
    if has_type(schema, "array") && (schema.at("items").is_null() || schema.at("items") == true) {
        schema.insert("items", Json::empty_object());
    }
}
