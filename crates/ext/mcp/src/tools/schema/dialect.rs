//! Older drafts, OpenAPI's habits and common slips, each of which makes some provider refuse a whole request.

use std::collections::HashSet;

use toolyard_extension_api::{Holds, JsonKind, JsonMap, JsonTree, respell_old_drafts};

/// Rewrites one subschema as 2020-12. What has no meaning is dropped, so nothing valid is refused afterwards.
pub(super) fn update(schema: &mut JsonMap) {
    types(schema);
    // Few subschemas have any of these, and one pass over the keywords is cheaper than a look-up for each.
    let may_be_old = |keyword: &str| {
        matches!(keyword, "$id" | "items" | "dependencies" | "exclusiveMinimum" | "exclusiveMaximum")
    };
    if schema.iter().any(|(keyword, _)| may_be_old(keyword)) {
        id(schema);
        respell_old_drafts(schema);
        dependencies(schema);
    }
    schema.retain(|keyword, value| is_well_formed(keyword, value));
    for (keyword, value) in schema.iter_mut() {
        match (Holds::of(keyword), value) {
            (Some(Holds::ByName), JsonTree::Object(named)) => {
                named.iter_mut().for_each(|it| make_schema(it.1))
            }
            (Some(Holds::List), JsonTree::Array(list)) => list.iter_mut().for_each(make_schema),
            (_, JsonTree::Object(lists)) if keyword == "dependentRequired" => {
                lists.iter_mut().for_each(|(_, list)| *list = distinct(names(list)));
            }
            _ => {}
        }
    }
    required(schema);
}

/// An id may no longer have a fragment. One that is a name becomes an anchor; generators also put pointers there.
fn id(schema: &mut JsonMap) {
    let Some((base, fragment)) = schema["$id"].as_str().and_then(|id| id.split_once('#')) else { return };
    if fragment.is_empty() {
        return;
    }
    let anchor = (base.is_empty() && is_anchor(fragment)).then(|| fragment.to_owned());
    schema.remove("$id");
    if let Some(anchor) = anchor {
        schema.get_or_insert("$anchor", anchor);
    }
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn dependencies(schema: &mut JsonMap) {
    for (name, needs) in schema.remove("dependencies").unwrap_or_default().fields() {
        let keyword = if needs.is_array() { "dependentRequired" } else { "dependentSchemas" };
        if let JsonTree::Object(known) = schema.get_or_insert(keyword, JsonMap::default()) {
            known.get_or_insert(name, needs);
        }
    }
}

fn type_name(name: &JsonTree) -> Option<&'static str> {
    Some(match name.as_str()?.to_ascii_lowercase().as_str() {
        "string" | "str" => "string",
        "integer" | "int" => "integer",
        "number" | "float" | "double" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" | "tuple" => "array",
        "object" | "dict" => "object",
        "null" => "null",
        _ => return None,
    })
}

fn types(schema: &mut JsonMap) {
    let Some(declared) = schema.get("type") else { return };
    if type_name(declared).is_some_and(|name| *declared == name) && !schema.has("nullable") {
        return;
    }
    let listed = if declared.is_array() { declared.items() } else { std::slice::from_ref(declared) };
    let Some(mut names) =
        listed.iter().map(type_name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    else {
        schema.remove("type");
        return;
    };
    if schema["nullable"] == true {
        schema.remove("nullable");
        names.push("null");
    }
    match names[..] {
        [first, ..] if names.iter().all(|name| *name == first) => schema.insert("type", first),
        _ => schema.insert("type", distinct(names.into_iter())),
    }
}

fn is_well_formed(keyword: &str, value: &JsonTree) -> bool {
    match keyword {
        "$schema" | "$vocabulary" => false,
        "description" | "title" | "format" | "pattern" | "$ref" | "$id" | "$comment" | "$dynamicRef"
        | "$recursiveRef" | "contentEncoding" | "contentMediaType" => value.kind() == JsonKind::String,
        "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" => value.as_str().is_some_and(is_anchor),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "dependentRequired" => value.is_object(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.kind() == JsonKind::Number,
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
        }
        "enum" | "required" | "examples" => value.is_array(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.kind() == JsonKind::Bool,
        _ => match Holds::of(keyword) {
            Some(Holds::ByName) => value.is_object(),
            Some(Holds::List) => !value.items().is_empty(),
            Some(Holds::One) => is_schema(value),
            None => true,
        },
    }
}

fn is_schema(value: &JsonTree) -> bool {
    matches!(value.kind(), JsonKind::Object | JsonKind::Bool)
}

/// Where a schema belongs, a type's name stands for that type, and anything else for any value.
fn make_schema(value: &mut JsonTree) {
    if !is_schema(value) {
        *value = JsonMap::from_iter(type_name(value).map(|name| ("type", name))).into();
    }
}

/// Takes up `required: true` from the properties, and leaves distinct names.
fn required(schema: &mut JsonMap) {
    if !schema.iter().any(|(keyword, _)| matches!(keyword, "required" | "properties")) {
        return;
    }
    let flagged = schema["properties"].fields().filter(|(_, property)| property["required"] == true);
    let names = distinct(names(&schema["required"]).chain(flagged.map(|(name, _)| name)));
    if !names.items().is_empty() || schema.has("required") {
        schema.insert("required", names);
    }
}

fn names(list: &JsonTree) -> impl Iterator<Item = &str> {
    list.items().iter().filter_map(JsonTree::as_str)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> JsonTree {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
