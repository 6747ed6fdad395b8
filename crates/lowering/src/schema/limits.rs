//! Keywords that some server refuses, and with them the whole request.

use toolyard_protocol::{Json, JsonMap, Schema, SchemaTree};
use toolyard_tools::add_to_description;

/// A server that turns schemas into grammars, as llama.cpp does, writes out each repetition.
const MAX_REPETITIONS: f64 = 1000.0;

/// Moves into the description the bounds and patterns from which a server could not build a grammar.
pub(super) fn describe_costly_bounds(schema: &mut JsonMap<'_>) {
    for keyword in ["minLength", "maxLength", "minItems", "maxItems", "pattern"] {
        let value = schema.at(keyword);
        let costly = match value.as_str() {
            Some(pattern) => !is_plain(&pattern),
            None => value.as_f64().is_some_and(|bound| bound > MAX_REPETITIONS),
        };
        if costly {
            describe(schema, keyword);
        }
    }
}

/// Moves into the description the patterns that OpenAI's regex engine cannot compile.
pub(super) fn describe_rich_patterns(schema: &mut JsonMap<'_>) {
    for keyword in ["pattern", "patternProperties", "not"] {
        let rich = match (keyword, schema.get(keyword)) {
            ("pattern", Some(pattern)) => pattern.as_str().is_some_and(|pattern| is_rich(&pattern)),
            ("patternProperties", Some(patterns)) => patterns.fields().any(|(key, _)| is_rich(&key)),
            // Without its pattern, a `not` would rule out more than it did.
            ("not", Some(part)) => holds_rich_pattern(&SchemaTree::new(part)),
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

fn describe(schema: &mut JsonMap<'_>, keyword: &str) {
    if let Some(value) = schema.remove(keyword) {
        let text = value.view().as_str().unwrap_or(value.text().into());
        add_to_description(schema, &format!("({keyword}: {text})"));
    }
}

/// Whether a schema has a `pattern` of which no server can make a grammar.
pub fn has_rich_pattern(schema: &Schema) -> bool {
    holds_rich_pattern(&schema.to_tree())
}

fn holds_rich_pattern(schema: &SchemaTree) -> bool {
    schema.root().descendants().any(|part| part.at("pattern").as_str().is_some_and(is_rich))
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
pub(super) fn describe_odd_properties(root: &mut JsonMap<'_>) {
    let is_odd = |name: &str| {
        !(1..=64).contains(&name.len())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let properties =
        |odd| Json::object(root.at("properties").fields().filter(|(name, _)| is_odd(name) == odd));
    if root.at("properties").fields().any(|(name, _)| is_odd(&name)) {
        let (plain, odd) = (properties(false), properties(true));
        root.insert("properties", plain);
        root.insert("additionalProperties", true);
        add_to_description(root, &format!("Further properties: {odd}"));
    }
}
