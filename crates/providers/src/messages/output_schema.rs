//! An answer's schema, in the subset that the API can enforce.

use toolyard_extension_api::{Json, JsonKind, JsonMap, Schema, Subschema};

const FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];
/// References are written out, so these also end a recursive schema.
const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 5000;

/// Closes objects, and moves bounds into descriptions. `None` if the subset cannot describe the answer: the
/// schema is recursive, or has a map or a part of any type.
pub(crate) fn enforceable(schema: &Schema) -> Option<Schema> {
    Narrower { parts_left: MAX_PARTS }.narrow(schema.to_tree().root(), 0).map(Schema::from)
}

struct Narrower {
    parts_left: usize,
}

impl Narrower {
    fn narrow(&mut self, schema: Subschema<'_>, mut depth: usize) -> Option<Json> {
        // A reference's siblings lie over the keywords of its target.
        let mut layers = vec![schema];
        loop {
            self.parts_left = self.parts_left.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
            depth += 1;
            match layers.last().filter(|last| last.get("$ref").is_some()) {
                Some(last) => layers.push(last.target()?),
                None => break,
            }
        }
        let holder =
            |keyword: &str| layers.iter().find(|layer| layer.get(keyword).is_some()).unwrap_or(&schema);
        let (mut kept, mut notes) = (JsonMap::default(), Vec::new());
        for layer in layers.iter().rev() {
            for (keyword, value) in Some(layer.keywords()).filter(|it| it.is_object())?.fields() {
                let (keyword, value) = match keyword {
                    _ if holder(keyword).place() != layer.place() => continue,
                    "$ref" | "$schema" | "$id" | "$defs" | "definitions" | "description" => continue,
                    "additionalProperties" if value.kind() == JsonKind::Bool => continue,
                    // Closed objects exclude each other's properties, so `allOf` cannot be said either.
                    "additionalProperties" | "patternProperties" | "prefixItems" | "allOf" => return None,
                    "properties" => {
                        let narrowed =
                            layer.named(keyword).map(|(name, part)| Some((name, self.narrow(part, depth)?)));
                        (keyword, Json::object(narrowed.collect::<Option<Vec<_>>>()?))
                    }
                    "items" => (keyword, self.narrow(layer.child(keyword)?, depth)?),
                    "anyOf" | "oneOf" => (
                        "anyOf",
                        Json::array(
                            layer
                                .list(keyword)
                                .map(|part| self.narrow(part, depth))
                                .collect::<Option<Vec<_>>>()?,
                        ),
                    ),
                    "type" | "enum" | "const" | "required" | "title" => (keyword, value.into()),
                    "format" if FORMATS.iter().any(|format| value == *format) => (keyword, value.into()),
                    _ => {
                        notes.push(format!("{keyword}: {value}"));
                        continue;
                    }
                };
                kept.insert(keyword, value);
            }
        }
        if holder("type").has_type("object") {
            if !kept.has("properties") && holder("additionalProperties").at("additionalProperties") != false {
                return None;
            }
            kept.insert("additionalProperties", false);
        }
        let description = holder("description").at("description").as_str();
        let lines: Vec<_> = description.into_iter().chain(notes.iter().map(String::as_str)).collect();
        if !lines.is_empty() {
            kept.insert("description", lines.join("\n"));
        }
        ["type", "enum", "const", "anyOf"].iter().any(|key| kept.has(key)).then(|| kept.into())
    }
}
