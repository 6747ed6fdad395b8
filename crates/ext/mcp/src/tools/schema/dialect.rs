//! Older drafts, OpenAPI's habits and common slips, each of which makes some provider refuse a whole request.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{LISTS_OF_SCHEMAS, MAPS_OF_SCHEMAS, Object, SCHEMAS, is_schema};

/// Rewrites one subschema as 2020-12. What has no meaning is dropped, so nothing valid is refused afterwards.
pub(super) fn update(schema: &mut Object) {
    schema.remove("$schema");
    schema.remove("$vocabulary");
    id(schema);
    types(schema);
    tuple(schema);
    dependencies(schema);
    exclusive_bound(schema, "exclusiveMinimum", "minimum");
    exclusive_bound(schema, "exclusiveMaximum", "maximum");
    schema.retain(|keyword, value| is_well_formed(keyword, value));
    for (keyword, value) in schema.iter_mut() {
        match value {
            Value::Object(map) if MAPS_OF_SCHEMAS.contains(&keyword.as_str()) => {
                map.values_mut().for_each(make_schema)
            }
            Value::Array(list) if LISTS_OF_SCHEMAS.contains(&keyword.as_str()) => {
                list.iter_mut().for_each(make_schema)
            }
            _ => {}
        }
    }
    required(schema);
    if let Some(Value::Object(lists)) = schema.get_mut("dependentRequired") {
        lists.values_mut().for_each(|list| *list = distinct(names(list)).into());
    }
}

/// An id may no longer have a fragment. One that is a name becomes an anchor; generators also put pointers there.
fn id(schema: &mut Object) {
    let Some((base, fragment)) = schema.get("$id").and_then(Value::as_str).and_then(|id| id.split_once('#'))
    else {
        return;
    };
    if fragment.is_empty() {
        return;
    }
    let anchor = (base.is_empty() && is_anchor(fragment)).then(|| Value::from(fragment));
    schema.remove("$id");
    if let Some(anchor) = anchor {
        schema.entry("$anchor").or_insert(anchor);
    }
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn dependencies(schema: &mut Object) {
    let Some(Value::Object(dependencies)) = schema.remove("dependencies") else { return };
    for (name, needs) in dependencies {
        let keyword = if needs.is_array() { "dependentRequired" } else { "dependentSchemas" };
        if let Value::Object(known) = schema.entry(keyword).or_insert_with(|| json!({})) {
            known.entry(name).or_insert(needs);
        }
    }
}

fn type_name(name: &Value) -> Option<&'static str> {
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

fn types(schema: &mut Object) {
    let Some(declared) = schema.get("type") else { return };
    let listed = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    let Some(mut names) =
        listed.iter().map(type_name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    else {
        schema.remove("type");
        return;
    };
    if schema.get("nullable").is_some_and(|nullable| nullable == true) {
        schema.remove("nullable");
        names.push("null");
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    schema.insert("type".into(), if let [only] = names[..] { only.into() } else { names.into() });
}

fn tuple(schema: &mut Object) {
    if !schema.get("items").is_some_and(Value::is_array) {
        return;
    }
    let (first, rest) = (schema.remove("items"), schema.remove("additionalItems"));
    schema.extend(first.map(|first| ("prefixItems".into(), first)));
    schema.extend(rest.map(|rest| ("items".into(), rest)));
}

fn exclusive_bound(schema: &mut Object, exclusive: &str, inclusive: &str) {
    if schema.get(exclusive).is_some_and(|flag| flag == true)
        && let Some(bound) = schema.remove(inclusive)
    {
        schema.insert(exclusive.into(), bound);
    }
}

fn is_well_formed(keyword: &str, value: &Value) -> bool {
    match keyword {
        "description" | "title" | "format" | "pattern" | "$ref" | "$id" | "$comment" | "$dynamicRef"
        | "$recursiveRef" | "contentEncoding" | "contentMediaType" => value.is_string(),
        "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" => value.as_str().is_some_and(is_anchor),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "dependentRequired" => value.is_object(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
        }
        "enum" | "required" | "examples" => value.is_array(),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        _ if MAPS_OF_SCHEMAS.contains(&keyword) => value.is_object(),
        _ if LISTS_OF_SCHEMAS.contains(&keyword) => value.as_array().is_some_and(|list| !list.is_empty()),
        _ if SCHEMAS.contains(&keyword) => is_schema(value),
        _ => true,
    }
}

/// Where a schema belongs, a type's name stands for that type, and anything else for any value.
fn make_schema(value: &mut Value) {
    if !is_schema(value) {
        *value = type_name(value).map_or(json!({}), |name| json!({"type": name}));
    }
}

/// Takes up `required: true` from the properties, and leaves distinct names.
fn required(schema: &mut Object) {
    let listed = schema.get("required").into_iter().flat_map(names);
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let flagged =
        properties.filter(|(_, property)| property["required"] == true).map(|(name, _)| name.as_str());
    let names = distinct(listed.chain(flagged));
    if !names.is_empty() || schema.contains_key("required") {
        schema.insert("required".into(), names.into());
    }
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Value> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).map(Value::from).collect()
}
