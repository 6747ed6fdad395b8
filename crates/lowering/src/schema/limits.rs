//! Keywords that some server refuses, and with them the whole request.

use toolyard_protocol::{JsonMap, JsonTree, Schema, Subschema};
use toolyard_tools::add_to_description;

/// A server that turns schemas into grammars, as llama.cpp does, writes out each repetition.
const MAX_REPETITIONS: f64 = 1000.0;

/// Moves into the description the bounds and patterns from which a server could not build a grammar.
pub(super) fn describe_costly_bounds(schema: &mut JsonMap) {
    for keyword in ["minLength", "maxLength", "minItems", "maxItems", "pattern"] {
        let costly = match schema.get(keyword) {
            Some(JsonTree::String(pattern)) => !is_plain(pattern),
            bound => bound.and_then(JsonTree::as_f64).is_some_and(|bound| bound > MAX_REPETITIONS),
        };
        if costly {
            describe(schema, keyword);
        }
    }
}

/// Moves into the description the patterns that OpenAI's regex engine cannot compile.
pub(super) fn describe_rich_patterns(schema: &mut JsonMap) {
    for keyword in ["pattern", "patternProperties", "not"] {
        let rich = match (keyword, schema.get(keyword)) {
            ("pattern", Some(JsonTree::String(pattern))) => is_rich(pattern),
            ("patternProperties", Some(JsonTree::Object(patterns))) => {
                patterns.iter().any(|(key, _)| is_rich(key))
            }
            // Without its pattern, a `not` would rule out more than it did.
            ("not", Some(part)) => holds_rich_pattern(part),
            _ => false,
        };
        if rich {
            describe(schema, keyword);
            if keyword == "patternProperties" {
                schema.insert("additionalProperties", true);
            }
        }
    }
}

fn describe(schema: &mut JsonMap, keyword: &str) {
    if let Some(value) = schema.remove(keyword) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        add_to_description(schema, &format!("({keyword}: {text})"));
    }
}

/// Whether a schema has a `pattern` of which no server can make a grammar.
pub fn has_rich_pattern(schema: &Schema) -> bool {
    holds_rich_pattern(&schema.to_tree())
}

fn holds_rich_pattern(schema: &JsonTree) -> bool {
    Subschema::root(schema).descendants().any(|part| part["pattern"].as_str().is_some_and(is_rich))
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
pub(super) fn describe_odd_properties(root: &mut JsonMap) {
    let is_odd = |name: &str| {
        !(1..=64).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let Some(JsonTree::Object(properties)) = root.get_mut("properties") else { return };
    let odd: JsonMap = properties.iter().filter(|(name, _)| is_odd(name)).collect();
    properties.retain(|name, _| !is_odd(name));
    if !odd.is_empty() {
        root.insert("additionalProperties", true);
        add_to_description(root, &format!("Further properties: {}", JsonTree::Object(odd)));
    }
}
