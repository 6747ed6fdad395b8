//! An answer's schema, in the subset that the API can enforce.

use serde_json::{Map, Value};

const FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];
/// References are written out, so these also end a recursive schema.
const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 5000;

/// Closes objects, and moves bounds into descriptions. `None` if the subset cannot describe the answer: the
/// schema is recursive, or has a map or a part of any type.
pub(crate) fn enforceable(schema: &Value) -> Option<Value> {
    Narrower { root: schema, parts_left: MAX_PARTS }.narrow(schema, 0)
}

struct Narrower<'a> {
    root: &'a Value,
    parts_left: usize,
}

impl Narrower<'_> {
    fn narrow(&mut self, schema: &Value, depth: usize) -> Option<Value> {
        self.parts_left = self.parts_left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        if let Some(reference) = schema.get("$ref") {
            let mut target = self.root.pointer(reference.as_str()?.strip_prefix('#')?)?.as_object()?.clone();
            let siblings = schema.as_object()?.iter().filter(|(keyword, _)| *keyword != "$ref");
            target.extend(siblings.map(|(keyword, value)| (keyword.clone(), value.clone())));
            return self.narrow(&target.into(), depth + 1);
        }
        let mut kept = Map::new();
        let mut notes = Vec::new();
        for (keyword, value) in schema.as_object()? {
            let (keyword, value) = match keyword.as_str() {
                "$schema" | "$id" | "$defs" | "definitions" | "description" => continue,
                "additionalProperties" if value.is_boolean() => continue,
                "additionalProperties" | "patternProperties" | "prefixItems" => return None,
                "properties" => {
                    let properties = value.as_object()?.iter();
                    let narrowed = properties.map(|(name, part)| Some((name, self.narrow(part, depth + 1)?)));
                    ("properties", narrowed.collect::<Option<Value>>()?)
                }
                "items" => ("items", self.narrow(value, depth + 1)?),
                "anyOf" | "oneOf" => {
                    let choices = value.as_array()?.iter().map(|part| self.narrow(part, depth + 1));
                    ("anyOf", choices.collect::<Option<Value>>()?)
                }
                // Closed objects exclude each other's properties.
                "allOf" => return None,
                "type" | "enum" | "const" | "required" | "title" => (keyword.as_str(), value.clone()),
                "format" if FORMATS.iter().any(|format| value == format) => ("format", value.clone()),
                _ => {
                    notes.push(format!("{keyword}: {value}"));
                    continue;
                }
            };
            kept.insert(keyword.into(), value);
        }
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        if kinds.iter().any(|kind| kind == "object") {
            if !kept.contains_key("properties") && schema["additionalProperties"] != false {
                return None;
            }
            kept.insert("additionalProperties".into(), false.into());
        }
        let lines: Vec<_> =
            schema["description"].as_str().into_iter().chain(notes.iter().map(|n| &**n)).collect();
        if !lines.is_empty() {
            kept.insert("description".into(), lines.join("\n").into());
        }
        ["type", "enum", "const", "anyOf"].iter().any(|key| kept.contains_key(*key)).then(|| kept.into())
    }
}
