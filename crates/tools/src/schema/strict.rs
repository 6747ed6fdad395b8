use serde_json::Value;

const MAX_DEPTH: usize = 10;
const MAX_PROPERTIES: usize = 5_000;
const MAX_ENUM_VALUES: usize = 1_000;
const MAX_CHARACTERS: usize = 120_000;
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
pub fn strict_mode_fault(schema: &Value) -> Option<String> {
    if schema["type"] != "object" || schema.get("anyOf").is_some() {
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
    fn visit(&mut self, schema: &Value, mut depth: usize) -> Result<(), String> {
        if let Some(keyword) = FORBIDDEN.iter().find(|&&keyword| schema.get(keyword).is_some()) {
            return Err(format!("it uses `{keyword}`"));
        }
        if ["type", "anyOf", "$ref", "enum", "const"].iter().all(|&keyword| schema.get(keyword).is_none()) {
            return Err("a part of it has no type".into());
        }
        if let Some(format) = schema["format"].as_str().filter(|format| !FORMATS.contains(format)) {
            return Err(format!("it uses the format `{format}`"));
        }
        let has_type =
            |name: &str| schema["type"] == name || list(&schema["type"]).iter().any(|kind| kind == name);
        if has_type("object") {
            depth += 1;
            if depth > MAX_DEPTH {
                return Err(format!("it is nested over {MAX_DEPTH} levels deep"));
            }
            if schema["additionalProperties"] != false {
                return Err("an object in it lacks `additionalProperties: false`".into());
            }
        }
        if has_type("array") {
            self.visit(&schema["items"], depth)?;
        }
        let required: std::collections::HashSet<_> =
            list(&schema["required"]).iter().filter_map(Value::as_str).collect();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if !required.contains(name.as_str()) {
                return Err(format!("its property `{name}` is optional"));
            }
            self.properties += 1;
            self.characters += name.len();
            self.visit(property, depth)?;
        }
        self.enum_values += list(&schema["enum"]).len();
        let values = list(&schema["enum"]).iter().chain(schema.get("const"));
        self.characters += values.filter_map(Value::as_str).map(str::len).sum::<usize>();
        let definitions = ["$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
        let mut others = list(&schema["anyOf"]).iter().chain(definitions.flat_map(|map| map.values()));
        others.try_for_each(|other| self.visit(other, depth))
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
