//! Whether a schema means anything.

use std::collections::HashSet;

use toolyard_protocol::{Holds, JsonKind, JsonNode, JsonRef, SchemaTree};

use super::patterns;
use crate::preview;

/// What `type` may name.
pub const TYPE_NAMES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// What JSON Schema 2020-12 expects under `keyword`, if `value` is not that. The schemas in it are not looked at.
pub fn misuse_of_keyword(keyword: &str, value: JsonRef<'_>) -> Option<&'static str> {
    let (fits, expected) = match keyword {
        "description" | "title" | "format" | "pattern" | "$ref" | "$id" | "$comment" | "$dynamicRef"
        | "$recursiveRef" | "contentEncoding" | "contentMediaType" => {
            (value.kind() == JsonKind::String, "a string")
        }
        "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" => {
            (value.as_str().is_some_and(|name| is_anchor(&name)), "the name of an anchor")
        }
        "type" => {
            let is_name = |name: JsonRef<'_>| TYPE_NAMES.iter().any(|known| name == *known);
            (
                is_name(value) || value.items().next().is_some() && value.items().all(is_name),
                "the name of a type",
            )
        }
        "multipleOf" => (value.as_f64().is_some_and(|step| step > 0.0), "a number above 0"),
        "dependentRequired" => (value.is_object(), "an object"),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
            (value.kind() == JsonKind::Number, "a number")
        }
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            (value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0), "a count")
        }
        "enum" | "required" | "examples" => (value.is_array(), "an array"),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => {
            (value.kind() == JsonKind::Bool, "a boolean")
        }
        _ => match Holds::of(keyword)? {
            Holds::ByName => (value.is_object(), "an object"),
            Holds::List => (value.items().next().is_some(), "a list of schemas"),
            Holds::One => (is_schema(value.kind()), "a schema"),
        },
    };
    (!fits).then_some(expected)
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn is_schema(kind: JsonKind) -> bool {
    matches!(kind, JsonKind::Object | JsonKind::Bool)
}

/// A reference to the schema of schemas is not followed, and takes any schema.
pub(super) fn is_metaschema(reference: &str) -> bool {
    reference.split_once("://").is_some_and(|(_, place)| place.starts_with("json-schema.org/draft"))
}

/// The first fault in a schema, or in what its references lead to.
pub(super) fn first_fault(tree: &SchemaTree) -> Option<String> {
    let (root, is_old_draft) = (tree.root(), tree.is_old_draft());
    let (mut seen, mut pending) = (HashSet::from([root.place()]), vec![root]);
    let describe = |(part, expected): (JsonNode<'_>, &str)| {
        let place: String = part.path().iter().map(|step| format!("/{step}")).collect();
        let place = if place.is_empty() { place } else { format!("at {place}, ") };
        format!("{place}{} is not {expected}", preview(part.view().text()))
    };
    if !is_schema(root.keywords().kind()) {
        return Some(describe((root.keywords(), "a schema")));
    }
    while let Some(start) = pending.pop() {
        for schema in start.descendants() {
            if let Some(fault) =
                schema.keywords().fields().find_map(|(keyword, value)| fault(keyword, value, is_old_draft))
            {
                return Some(describe(fault));
            }
            for reference in REFERENCES.iter().filter_map(|keyword| schema.get(keyword)) {
                let text = reference.as_str().unwrap_or_default();
                match schema.resolve(text) {
                    Some(target) => pending.extend(seen.insert(target.place()).then_some(target)),
                    None if is_metaschema(text) => {}
                    None => return Some(describe((reference, "a reference to a part of this schema"))),
                }
            }
        }
    }
    None
}

/// Every draft's spelling is taken.
fn fault<'a>(keyword: &str, value: JsonNode<'a>, is_old_draft: bool) -> Option<(JsonNode<'a>, &'static str)> {
    let is_older = match keyword {
        "items" => value.is_array(),
        "deprecated" | "readOnly" | "writeOnly" | "examples" | "$comment" => is_old_draft,
        "exclusiveMinimum" | "exclusiveMaximum" | "$recursiveAnchor" => value.kind() == JsonKind::Bool,
        _ => false,
    };
    if let Some(expected) = misuse_of_keyword(keyword, value.view()).filter(|_| !is_older) {
        return Some((value, expected));
    }
    let pattern = |part: JsonNode<'a>| Some((part, patterns::misuse(part.as_str()?)?));
    let names = |list: JsonNode<'a>| {
        (!list.is_array() || list.items().any(|name| name.as_str().is_none()))
            .then_some((list, "a list of names"))
    };
    let schema = |part: JsonNode<'a>| (!is_schema(part.kind())).then_some((part, "a schema"));
    let mut members = value.members();
    match (keyword, Holds::of(keyword)) {
        ("pattern", _) => pattern(value),
        ("required", _) => names(value),
        ("dependentRequired", _) => members.find_map(|(_, list)| names(list)),
        ("dependencies", _) => members.find_map(|(_, it)| if it.is_array() { names(it) } else { schema(it) }),
        ("patternProperties", _) => members.find_map(|(key, part)| pattern(key).or(schema(part))),
        (_, Some(Holds::ByName)) => members.find_map(|(_, part)| schema(part)),
        (_, Some(_)) => value.items().find_map(schema),
        (_, None) => None,
    }
}
