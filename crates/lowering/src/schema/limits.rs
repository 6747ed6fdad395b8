//! Keywords that some server refuses, and with them the whole request.

use serde_json::{Map, Value};

use super::add_note;

/// A server that turns schemas into grammars, as llama.cpp does, writes out each repetition.
const MAX_REPETITIONS: f64 = 1000.0;

/// Respells what drafts before 2020-12 wrote differently.
pub(super) fn update_old_drafts(schema: &mut Map<String, Value>) {
    if schema.get("items").is_some_and(Value::is_array) {
        let tuple = schema.remove("items").filter(|tuple| tuple.get(0).is_some());
        schema.extend(tuple.map(|tuple| ("prefixItems".to_owned(), tuple)));
        let rest = schema.remove("additionalItems").filter(Value::is_object);
        schema.extend(rest.map(|rest| ("items".to_owned(), rest)));
    }
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(exclusive).is_some_and(Value::is_boolean)
            && schema.remove(exclusive) == Some(true.into())
            && let Some(bound) = schema.remove(inclusive)
        {
            schema.insert(exclusive.into(), bound);
        }
    }
}

/// Moves into the description the bounds and patterns from which a server could not build a grammar.
pub(super) fn describe_costly_bounds(schema: &mut Map<String, Value>) {
    for keyword in ["minLength", "maxLength", "minItems", "maxItems", "pattern"] {
        let costly = match schema.get(keyword) {
            Some(Value::Number(bound)) => bound.as_f64().is_some_and(|bound| bound > MAX_REPETITIONS),
            Some(Value::String(pattern)) => !is_plain(pattern),
            _ => false,
        };
        if costly {
            describe(schema, keyword);
        }
    }
}

/// Moves into the description the patterns that OpenAI's regex engine cannot compile.
pub(super) fn describe_rich_patterns(schema: &mut Map<String, Value>) {
    for keyword in ["pattern", "patternProperties", "not"] {
        let rich = match (keyword, schema.get(keyword)) {
            ("pattern", Some(Value::String(pattern))) => is_rich(pattern),
            ("patternProperties", Some(Value::Object(patterns))) => patterns.keys().any(|key| is_rich(key)),
            // Without its pattern, a `not` would rule out more than it did.
            ("not", Some(part)) => has_rich_pattern(part),
            _ => false,
        };
        if rich {
            describe(schema, keyword);
            if keyword == "patternProperties" {
                schema.insert("additionalProperties".into(), true.into());
            }
        }
    }
}

fn describe(schema: &mut Map<String, Value>, keyword: &str) {
    if let Some(value) = schema.remove(keyword) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        add_note(schema, &format!("({keyword}: {text})"));
    }
}

/// Whether a schema has a `pattern` of which no server can make a grammar.
pub fn has_rich_pattern(part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            part["pattern"].as_str().is_some_and(is_rich) || fields.values().any(has_rich_pattern)
        }
        Value::Array(parts) => parts.iter().any(has_rich_pattern),
        _ => false,
    }
}

/// Has a look-around, a back-reference or a Unicode class.
fn is_rich(pattern: &str) -> bool {
    let mut rest = pattern.as_bytes();
    loop {
        rest = match rest {
            [] => return false,
            [b'(', b'?', b'=' | b'!', ..] | [b'(', b'?', b'<', b'=' | b'!', ..] => return true,
            [b'\\', b'1'..=b'9' | b'k' | b'p' | b'P', ..] => return true,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
    }
}

/// Anchored, with no escape, look-around, lazy or counted repetition, which grammar converters get wrong.
fn is_plain(pattern: &str) -> bool {
    let inner = pattern.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
    inner.is_some_and(|inner| {
        !["\\", "(?", "*?", "+?", "{", "$"].iter().any(|part| inner.contains(part))
            && inner.matches('^').count() == inner.matches("[^").count()
    })
}

/// Messages takes only some names for parameters. The others can still be passed, as additional ones.
pub(super) fn describe_odd_properties(root: &mut Map<String, Value>) {
    let is_odd = |name: &str| {
        !(1..=64).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let Some(Value::Object(properties)) = root.get_mut("properties") else { return };
    let (odd, usual): (Map<_, _>, _) =
        std::mem::take(properties).into_iter().partition(|(name, _)| is_odd(name));
    *properties = usual;
    if !odd.is_empty() {
        root.insert("additionalProperties".into(), true.into());
        add_note(root, &format!("Further properties: {}", Value::Object(odd)));
    }
}
