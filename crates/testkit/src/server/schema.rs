//! What the APIs demand of a tool's parameters. It shares no code with the lowering that it judges.

use serde_json::Value;

use super::field::{Checked, Field};

const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];

/// Responses and Chat Completions.
pub(super) fn openai(schema: &Field<'_>, strict: bool) -> Checked {
    for part in parts(schema)? {
        let (items, properties) = (part.get("items"), part.get("properties"));
        part.require(!has_type(&part, "array") || items.is_set(), "an array needs `items`")?;
        part.require(!has_type(&part, "object") || properties.is_set(), "an object needs `properties`")?;
        if strict {
            let banned = ["allOf", "not", "dependentRequired", "dependentSchemas", "if", "then", "else"];
            closed(&part, &banned)?;
            let required = part.get("required").list()?;
            for (name, _) in properties.value.as_object().into_iter().flatten() {
                let listed = required.iter().any(|entry| entry.value == name);
                part.require(listed, format_args!("strict mode needs `{name}` in `required`"))?;
            }
        }
    }
    Ok(())
}

/// OpenAI's own servers, in strict mode or not.
pub(super) fn no_look_around(schema: &Field<'_>) -> Checked {
    for part in nested(schema, &["not", "if", "then", "else", "contains", "propertyNames"])? {
        let keys = part.value["patternProperties"].as_object().into_iter().flat_map(|fields| fields.keys());
        let found = keys.map(String::as_str).chain(part.value["pattern"].as_str()).any(looks_around);
        part.require(!found, "Invalid JSON schema: regex lookaround is not supported.")?;
    }
    Ok(())
}

fn looks_around(pattern: &str) -> bool {
    let (mut rest, mut in_class) = (pattern.chars(), false);
    while let Some(next) = rest.next() {
        let opens = || ["?=", "?!", "?<=", "?<!"].iter().any(|opening| rest.as_str().starts_with(opening));
        match next {
            '(' if !in_class && opens() => return true,
            '[' | ']' => in_class = next == '[',
            '\\' => drop(rest.next()),
            _ => {}
        }
    }
    false
}

pub(super) fn anthropic(schema: &Field<'_>, strict: bool) -> Checked {
    for part in parts(schema)?.iter().filter(|_| strict) {
        let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"];
        closed(part, &bounds)?;
    }
    Ok(())
}

/// The schema and every schema inside it, if its root is a plain object.
fn parts<'a>(schema: &Field<'a>) -> Checked<Vec<Field<'a>>> {
    schema.require(schema.kind() == "object", "the root must have the type `object`")?;
    for union in UNIONS.map(|keyword| schema.get(keyword)) {
        union.require(!union.is_set(), "a union is not allowed at the root")?;
    }
    let found = nested(schema, &[])?;
    found.iter().try_for_each(|part| part.get("required").list().map(drop))?;
    Ok(found)
}

/// The schema and those inside it. `more` has further keywords that hold one schema.
fn nested<'a>(schema: &Field<'a>, more: &[&str]) -> Checked<Vec<Field<'a>>> {
    let (mut found, mut pending) = (Vec::new(), vec![schema.clone()]);
    while let Some(part) = pending.pop() {
        for keyword in ["properties", "patternProperties", "$defs", "definitions"] {
            pending.extend(part.get(keyword).members());
        }
        for keyword in UNIONS.into_iter().chain(["prefixItems"]) {
            pending.extend(part.get(keyword).list()?);
        }
        let single = ["items", "additionalProperties"].iter().chain(more).map(|keyword| part.get(keyword));
        pending.extend(single.filter(|inner| inner.value.is_object()));
        found.push(part);
    }
    Ok(found)
}

fn closed(part: &Field<'_>, banned: &[&str]) -> Checked {
    for keyword in banned.iter().map(|keyword| part.get(keyword)) {
        keyword.require(!keyword.is_set(), "is not allowed in strict mode")?;
    }
    let open = has_type(part, "object") && part.value["additionalProperties"] != false;
    part.require(!open, "strict mode needs `additionalProperties: false`")
}

fn has_type(part: &Field<'_>, wanted: &str) -> bool {
    match &part.value["type"] {
        Value::Array(names) => names.iter().any(|name| name == wanted),
        name => name == wanted,
    }
}
