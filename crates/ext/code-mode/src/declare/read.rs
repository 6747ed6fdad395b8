//! From JSON Schema to types. The target of a reference is read once, however often it is used.

use std::collections::{BTreeSet, HashMap, VecDeque};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::syntax;
use super::types::{Definition, Field, MAX_DEPTH, Type};

/// What one schema may spend on types, and again on comments, so that long prose never costs a type.
const BUDGET_BYTES: usize = 64 << 10;
/// The charge for a type or a field, besides its text.
const NODE_BYTES: usize = 8;
const MAX_NOTE_BYTES: usize = 4 << 10;
const MAX_DEFINITIONS: usize = 512;
const KINDS: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];
/// Keywords that a type cannot express and that a caller needs.
const NOTED: [&str; 4] = ["default", "format", "minimum", "maximum"];

/// Reads `start`, which is `root` or a part of it, and adds what it refers to to `definitions`.
pub(super) fn schema(root: &Value, start: &Value, hint: &str, definitions: &mut Vec<Definition>) -> Type {
    let mut reader = Reader {
        root,
        definitions,
        known: HashMap::new(),
        pending: VecDeque::new(),
        type_bytes: BUDGET_BYTES,
        note_bytes: BUDGET_BYTES,
    };
    let whole = reader.define(start, root, hint);
    while let Some((index, schema, base)) = reader.pending.pop_front() {
        reader.definitions[index].value = reader.read(schema, Place { base, depth: 0 });
    }
    whole
}

struct Reader<'a> {
    root: &'a Value,
    definitions: &'a mut Vec<Definition>,
    /// By address, since many pointers can spell one place.
    known: HashMap<*const Value, usize>,
    pending: VecDeque<(usize, &'a Value, &'a Value)>,
    type_bytes: usize,
    note_bytes: usize,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    /// What `#` means here.
    base: &'a Value,
    depth: usize,
}

impl<'a> Place<'a> {
    fn inside(self, schema: &'a Value) -> Self {
        let has_id = schema["$id"].as_str().is_some_and(|id| !id.starts_with('#'));
        Self { base: if has_id { schema } else { self.base }, depth: self.depth + 1 }
    }
}

impl<'a> Reader<'a> {
    fn spend(&mut self, text_bytes: usize) -> bool {
        let left = self.type_bytes.checked_sub(NODE_BYTES + text_bytes);
        self.type_bytes = left.unwrap_or(self.type_bytes);
        left.is_some()
    }

    fn define(&mut self, schema: &'a Value, base: &'a Value, hint: &str) -> Type {
        if let Some(&index) = self.known.get(&std::ptr::from_ref(schema)) {
            return Type::Named(index);
        }
        if self.known.len() == MAX_DEFINITIONS {
            return Type::Unknown;
        }
        let index = self.definitions.len();
        self.definitions.push(Definition { hint: hint.to_owned(), value: Type::Unknown });
        self.known.insert(schema, index);
        self.pending.push_back((index, schema, base));
        Type::Named(index)
    }

    /// The target of the schema's `$ref`, with its base. Nothing outside the document is followed.
    fn target(&self, schema: &Value, place: Place<'a>) -> Option<(&'a Value, &'a Value)> {
        let (document, fragment) = schema["$ref"].as_str()?.split_once('#')?;
        let pointer = percent_decode_str(fragment).decode_utf8_lossy();
        let mut bases =
            [place.base, self.root].into_iter().filter(|it| document.is_empty() || it["$id"] == document);
        bases.find_map(|base| Some((base.pointer(&pointer)?, base)))
    }

    fn read(&mut self, schema: &'a Value, place: Place<'a>) -> Type {
        if place.depth >= MAX_DEPTH || !self.spend(0) {
            return Type::Unknown;
        }
        if *schema == false {
            return Type::never();
        }
        let place = place.inside(schema);
        let mut parts = Vec::new();
        if let Some((target, base)) = self.target(schema, place) {
            let hint = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
            parts.push(self.define(target, base, hint));
        }
        parts.extend(list(&schema["allOf"]).iter().map(|part| self.read(part, place)));
        for options in ["anyOf", "oneOf"].map(|keyword| list(&schema[keyword])) {
            if !options.is_empty() {
                parts.push(Type::union(options.iter().map(|option| self.read(option, place)).collect()));
            }
        }
        parts.retain(|part| *part != Type::Unknown);
        let own = self.constants(schema, place).unwrap_or_else(|| self.kinds(schema, place));
        // `Record<string, unknown> & T` would say no more than `T`, and hide misspelt fields.
        let is_any_object = matches!(&own, Type::Object { fields, rest: Some(rest) }
            if fields.is_empty() && **rest == Type::Unknown);
        if parts.is_empty() || !is_any_object {
            parts.insert(0, own);
        }
        let whole = Type::intersection(parts);
        if schema["nullable"] == true { Type::union(vec![whole, Type::atom("null")]) } else { whole }
    }

    /// `None` if the schema lists no values, or too many.
    fn constants(&mut self, schema: &Value, place: Place<'a>) -> Option<Type> {
        let values = schema.get("const").map_or_else(|| list(&schema["enum"]), std::slice::from_ref);
        let before = self.type_bytes;
        let options: Option<Vec<_>> = values.iter().map(|value| self.literal(value, place.depth)).collect();
        if options.is_none() {
            // Half comes back: later fields keep their types, and retries stay bounded.
            self.type_bytes = self.type_bytes.midpoint(before);
        }
        options.filter(|options| !options.is_empty()).map(Type::union)
    }

    fn literal(&mut self, value: &Value, depth: usize) -> Option<Type> {
        if depth > MAX_DEPTH || !self.spend(value.as_str().map_or(0, str::len)) {
            return None;
        }
        Some(match value {
            Value::String(text) => Type::Atom(syntax::string(text)),
            Value::Array(values) => {
                let items = values.iter().map(|item| self.literal(item, depth + 1)).collect::<Option<_>>()?;
                Type::Tuple { items, required: values.len(), rest: None }
            }
            Value::Object(values) => {
                let fields = values.iter().map(|(name, value)| {
                    let value = self.spend(name.len()).then(|| self.literal(value, depth + 1))??;
                    Some(Field { name: name.clone(), note: String::new(), is_required: true, value })
                });
                Type::Object { fields: fields.collect::<Option<_>>()?, rest: None }
            }
            scalar => Type::Atom(scalar.to_string()),
        })
    }

    fn kinds(&mut self, schema: &'a Value, place: Place<'a>) -> Type {
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
        let stated = &schema["type"];
        let is_stated = |kind: &&str| stated == kind || list(stated).iter().any(|it| it == kind);
        let kinds = match KINDS.into_iter().filter(is_stated).collect::<Vec<_>>() {
            kinds if !kinds.is_empty() => kinds,
            _ if has(&["properties", "additionalProperties", "patternProperties"]) => vec!["object"],
            _ if has(&["items", "prefixItems"]) => vec!["array"],
            _ if !list(&schema["required"]).is_empty() => vec!["object"],
            _ => return Type::Unknown,
        };
        let options = kinds.into_iter().map(|kind| match kind {
            "object" => self.object(schema, place),
            "array" => self.array(schema, place),
            "integer" => Type::atom("number"),
            keyword => Type::atom(keyword),
        });
        Type::union(options.collect())
    }

    fn array(&mut self, schema: &'a Value, place: Place<'a>) -> Type {
        let (prefix, rest) = match &schema["items"] {
            Value::Array(prefix) => (&prefix[..], &schema["additionalItems"]),
            rest => (list(&schema["prefixItems"]), rest),
        };
        if prefix.is_empty() {
            return Type::Array(Box::new(self.read(rest, place)));
        }
        let items: Option<Vec<_>> =
            prefix.iter().map(|item| self.spend(0).then(|| self.read(item, place))).collect();
        let Some(items) = items else { return Type::Array(Box::default()) };
        let count = |keyword: &str| schema[keyword].as_u64().and_then(|count| usize::try_from(count).ok());
        let is_closed = *rest == false || count("maxItems").is_some_and(|most| most <= items.len());
        let rest = (!is_closed).then(|| Box::new(self.read(rest, place)));
        Type::Tuple { items, required: count("minItems").unwrap_or(0), rest }
    }

    fn object(&mut self, schema: &'a Value, place: Place<'a>) -> Type {
        let required: BTreeSet<_> = list(&schema["required"]).iter().filter_map(Value::as_str).collect();
        let properties = &schema["properties"];
        let described = properties.as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it));
        let undescribed = required.iter().filter(|name| properties.get(name).is_none());
        let mut fields = Vec::new();
        for (name, property) in described.chain(undescribed.map(|name| (*name, &Value::Null))) {
            if !self.spend(name.len()) {
                return Type::Object { fields, rest: Some(Box::default()) };
            }
            let (note, value) = (self.note(property, place), self.read(property, place));
            fields.push(Field { name: name.to_owned(), note, is_required: required.contains(name), value });
        }

        let patterns = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.values());
        let others = patterns.chain(schema.get("additionalProperties")).filter(|other| **other != false);
        let others: Vec<_> = others.collect();
        let rest = if others.is_empty() {
            (!properties.is_object() && fields.is_empty() && schema["additionalProperties"] != false)
                .then_some(Type::Unknown)
        } else if fields.is_empty() {
            Some(Type::union(others.into_iter().map(|other| self.read(other, place)).collect()))
        } else {
            // TypeScript holds the named fields to the index signature too.
            Some(Type::Unknown)
        };
        Type::Object { fields, rest: rest.map(Box::new) }
    }

    /// A field's comment: its description, or that of what it refers to or holds, and the noted keywords.
    fn note(&mut self, schema: &'a Value, place: Place<'a>) -> String {
        if self.note_bytes == 0 {
            return String::new();
        }
        let target = self.target(schema, place.inside(schema)).map(|(target, _)| target);
        let mut sources = [schema]
            .into_iter()
            .chain(target)
            .chain(list(&schema["anyOf"]).first())
            .chain([&schema["items"]]);
        let description = sources.find_map(|source| source["description"].as_str()).unwrap_or_default();
        let mut note = syntax::shortened(description, MAX_NOTE_BYTES);
        for keyword in NOTED {
            match &schema[keyword] {
                Value::String(text) => {
                    note +=
                        &format!(" @{keyword} {}", syntax::string(&syntax::shortened(text, MAX_NOTE_BYTES)));
                }
                value @ (Value::Bool(_) | Value::Number(_)) => note += &format!(" @{keyword} {value}"),
                _ => {}
            }
        }
        self.note_bytes = self.note_bytes.saturating_sub(note.len());
        note
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
