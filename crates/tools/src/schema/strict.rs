use std::collections::HashSet;

use toolyard_protocol::{JsonNode, Schema, Subschema};

const MAX_DEPTH: usize = 10;
const MAX_PROPERTIES: usize = 5_000;
const MAX_ENUM_VALUES: usize = 1_000;
const MAX_CHARACTERS: usize = 120_000;
const UNTYPED: &str = "a part of it has no type";
const FORBIDDEN: [&str; 10] = [
    "allOf",
    "oneOf",
    "not",
    "dependentRequired",
    "dependentSchemas",
    "if",
    "then",
    "else",
    "patternProperties",
    "prefixItems",
];
const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// Why OpenAI's strict mode would refuse a schema. `None` if it qualifies.
pub fn strict_mode_fault(schema: &Schema) -> Option<String> {
    let tree = schema.to_tree();
    let schema = tree.root();
    if schema.at("type") != "object" || schema.get("anyOf").is_some() {
        return Some("its root is not a plain object".into());
    }
    let mut size = Size::default();
    if let Err(fault) = size.visit(schema, 0) {
        return Some(fault);
    }
    let limits = [
        (size.properties, MAX_PROPERTIES, "properties"),
        (size.enum_values, MAX_ENUM_VALUES, "enum values"),
        (size.characters, MAX_CHARACTERS, "characters of names and values"),
    ];
    limits
        .iter()
        .find(|(count, limit, _)| count > limit)
        .map(|(_, limit, what)| format!("it has over {limit} {what}"))
}

#[derive(Default)]
struct Size {
    properties: usize,
    enum_values: usize,
    characters: usize,
}

impl Size {
    fn visit(&mut self, schema: Subschema<'_>, mut depth: usize) -> Result<(), String> {
        if let Some(keyword) = FORBIDDEN.iter().find(|&&keyword| schema.get(keyword).is_some()) {
            return Err(format!("it uses `{keyword}`"));
        }
        if ["type", "anyOf", "$ref", "enum", "const"].iter().all(|&keyword| schema.get(keyword).is_none()) {
            return Err(UNTYPED.into());
        }
        if let Some(format) = schema.at("format").as_str().filter(|format| !FORMATS.contains(format)) {
            return Err(format!("it uses the format `{format}`"));
        }
        if schema.has_type("object") {
            depth += 1;
            if depth > MAX_DEPTH {
                return Err(format!("it is nested over {MAX_DEPTH} levels deep"));
            }
            if schema.at("additionalProperties") != false {
                return Err("an object in it lacks `additionalProperties: false`".into());
            }
        }
        if schema.has_type("array") {
            self.visit(schema.child("items").ok_or(UNTYPED)?, depth)?;
        }
        let required: HashSet<_> = schema.required().collect();
        for (name, property) in schema.named("properties") {
            if !required.contains(name) {
                return Err(format!("its property `{name}` is optional"));
            }
            self.properties += 1;
            self.characters += name.len();
            self.visit(property, depth)?;
        }
        self.enum_values += schema.at("enum").items().len();
        let values = schema.at("enum").items().chain(schema.get("const"));
        self.characters += values.filter_map(JsonNode::as_str).map(str::len).sum::<usize>();
        let definitions =
            schema.named("$defs").chain(schema.named("definitions")).map(|(_, defined)| defined);
        schema.list("anyOf").chain(definitions).try_for_each(|other| self.visit(other, depth))
    }
}
