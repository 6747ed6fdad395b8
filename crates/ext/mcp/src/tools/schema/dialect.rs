//! Older drafts, OpenAPI's habits and common slips, each of which makes some provider refuse a whole request.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::BuildHasher;

use toolyard_extension_api::{
    Holds, Json, JsonKind, JsonMap, JsonRef, misuse_of_keyword, respell_old_drafts,
};

/// Rewrites one subschema as 2020-12. What has no meaning is dropped, so nothing valid is refused afterwards.
pub(super) fn update(schema: &mut JsonMap<'_>) {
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
    schema.retain(|keyword, value| {
        !matches!(keyword, "$schema" | "$vocabulary") && misuse_of_keyword(keyword, value).is_none()
    });
    schema.replace(|keyword, value| match Holds::of(keyword) {
        Some(Holds::ByName) if !value.fields().all(|(_, it)| is_schema(it)) => {
            Some(Json::object(value.fields().map(|(name, it)| (name, as_schema(it)))))
        }
        Some(Holds::List) if !value.items().all(is_schema) => Some(Json::array(value.items().map(as_schema))),
        None if keyword == "dependentRequired" => {
            Some(Json::object(value.fields().map(|(name, list)| (name, distinct(names(list))))))
        }
        _ => None,
    });
    required(schema);
}

/// An id may no longer have a fragment. One that is a name becomes an anchor; generators also put pointers there.
fn id(schema: &mut JsonMap<'_>) {
    let id = schema.at("$id").as_str().unwrap_or_default();
    let Some((base, fragment)) = id.split_once('#').filter(|(_, fragment)| !fragment.is_empty()) else {
        return;
    };
    let anchor = base.is_empty().then(|| Json::from(fragment));
    schema.remove("$id");
    if let Some(anchor) = anchor.filter(|anchor| misuse_of_keyword("$anchor", anchor.view()).is_none()) {
        schema.insert_missing("$anchor", anchor);
    }
}

fn dependencies(schema: &mut JsonMap<'_>) {
    let Some(old) = schema.remove("dependencies") else { return };
    for (keyword, of_names) in [("dependentRequired", true), ("dependentSchemas", false)] {
        let moved = old.view().fields().filter(|(_, needs)| needs.is_array() == of_names);
        if moved.clone().next().is_some() {
            let both = Json::object(moved.chain(schema.at(keyword).fields()));
            schema.insert(keyword, both);
        }
    }
}

fn type_name(name: JsonRef<'_>) -> Option<&'static str> {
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

fn types(schema: &mut JsonMap<'_>) {
    let Some(declared) = schema.get("type") else { return };
    if type_name(declared).is_some_and(|name| declared == name) && !schema.has("nullable") {
        return;
    }
    let listed = declared.items().chain((!declared.is_array()).then_some(declared));
    let Some(mut names) = listed.map(type_name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    else {
        schema.remove("type");
        return;
    };
    if schema.at("nullable") == true {
        schema.remove("nullable");
        names.push("null");
    }
    match names[..] {
        [first, ..] if names.iter().all(|name| *name == first) => schema.insert("type", first),
        _ => schema.insert("type", distinct(names.into_iter().map(Cow::from))),
    }
}

fn is_schema(value: JsonRef<'_>) -> bool {
    matches!(value.kind(), JsonKind::Object | JsonKind::Bool)
}

/// Where a schema belongs, a type's name stands for that type, and anything else for any value.
fn as_schema(value: JsonRef<'_>) -> Json {
    if is_schema(value) { value.into() } else { Json::object(type_name(value).map(|name| ("type", name))) }
}

/// Takes up `required: true` from the properties, and leaves distinct names.
fn required(schema: &mut JsonMap<'_>) {
    if !schema.iter().any(|(keyword, _)| matches!(keyword, "required" | "properties")) {
        return;
    }
    let flagged = schema.at("properties").fields().filter(|(_, property)| property.at("required") == true);
    let names = distinct(names(schema.at("required")).chain(flagged.map(|(name, _)| name)));
    if names.text() != "[]" || schema.has("required") {
        schema.insert("required", names);
    }
}

fn names(list: JsonRef<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    list.items().filter_map(JsonRef::as_str)
}

fn distinct<'a>(names: impl Iterator<Item = Cow<'a, str>>) -> Json {
    let mut seen = HashSet::new();
    Json::array(names.filter(|name| seen.insert(seen.hasher().hash_one(name))).map(|name| Json::from(&*name)))
}
