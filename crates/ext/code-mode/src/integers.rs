//! Refuses a `Number` that JavaScript may have rounded, where a tool takes an integer.

use std::collections::HashSet;

use toolyard_extension_api::{Json, JsonKind, JsonRef, Subschema, ToolSpec, preview};

use crate::numbers::is_unsafe;

/// The engine writes a `Number` past 2^53 with this in it, and never a `BigInt`.
const EXPONENT: &str = "e+";

pub(crate) fn check(spec: &ToolSpec, input: &Json) -> Result<(), String> {
    let Some(function) = spec.functions().first().filter(|_| input.text().contains(EXPONENT)) else {
        return Ok(());
    };
    let schema = function.parameters.to_tree();
    let Some((mut path, number)) = find(&[Subschema::root(&schema)], input.view()) else { return Ok(()) };
    path.reverse();
    Err(format!(
        "`{}` must be an integer, and {} is a Number past 2^53, whose last digits may be lost. Write it as a \
         BigInt: add `n` to the digits, as in 9007199254740993n, or use BigInt(text).",
        preview(&path.join(".")),
        preview(number.text())
    ))
}

/// The first such number, with its path from the inside out. `schemas` are all that may describe `json`.
fn find<'a>(schemas: &[Subschema<'_>], json: JsonRef<'a>) -> Option<(Vec<String>, JsonRef<'a>)> {
    if schemas.is_empty() || !json.text().contains(EXPONENT) {
        return None;
    }
    let mut seen = HashSet::new();
    let parts = schemas.iter().flat_map(|schema| schema.expanded());
    let parts: Vec<_> = parts.filter(|part| seen.insert(part.place())).collect();
    let inside = |step: &dyn ToString, schemas: Vec<_>, json| {
        let (mut path, number) = find(&schemas, json)?;
        path.push(step.to_string());
        Some((path, number))
    };
    match json.kind() {
        JsonKind::Array => json.items().enumerate().find_map(|(index, item)| {
            inside(&index, parts.iter().filter_map(|part| part.item(index)).collect(), item)
        }),
        JsonKind::Object => json.fields().find_map(|(name, field)| {
            inside(&name, parts.iter().flat_map(|part| describing(*part, &name)).collect(), field)
        }),
        _ => {
            let takes = |name| parts.iter().any(|part| part.has_type(name));
            (is_unsafe(json.as_f64()?) && takes("integer") && !takes("number")).then_some((Vec::new(), json))
        }
    }
}

/// Patterns are not matched, so any of them may describe an undeclared field.
fn describing<'a>(object: Subschema<'a>, name: &str) -> Vec<Subschema<'a>> {
    let patterns = object.named("patternProperties").map(|(_, schema)| schema);
    match object.property(name) {
        Some(property) => vec![property],
        None => patterns.chain(object.child("additionalProperties")).collect(),
    }
}
