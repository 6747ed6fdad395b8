//! From JSON Schema to types. The target of a reference is read once, however often it is used.

use std::collections::{HashMap, HashSet, VecDeque};

use toolyard_extension_api::{JsonKind, JsonNode, Subschema, TYPE_NAMES};

use super::syntax;
use super::types::{Definition, Field, MAX_DEPTH, Type};

/// What one schema may spend on types, and again on comments, so that long prose never costs a type.
const BUDGET_BYTES: usize = 64 << 10;
/// The charge for a type or a field, besides its text.
const NODE_BYTES: usize = 8;
const MAX_NOTE_BYTES: usize = 4 << 10;
const MAX_DEFINITIONS: usize = 512;
/// Keywords that a type cannot express and that a caller needs.
const NOTED: [&str; 4] = ["default", "format", "minimum", "maximum"];

/// Reads `start`, and adds what it refers to to `definitions`.
pub(super) fn schema(start: Subschema<'_>, hint: &str, definitions: &mut Vec<Definition>) -> Type {
    let mut reader = Reader {
        definitions,
        known: HashMap::new(),
        pending: VecDeque::new(),
        type_bytes: BUDGET_BYTES,
        note_bytes: BUDGET_BYTES,
    };
    let whole = reader.define(start, hint);
    while let Some((index, schema)) = reader.pending.pop_front() {
        reader.definitions[index].value = reader.read(Some(schema), 0);
    }
    whole
}

struct Reader<'a> {
    definitions: &'a mut Vec<Definition>,
    /// By place, since many references can spell one.
    known: HashMap<u32, usize>,
    pending: VecDeque<(usize, Subschema<'a>)>,
    type_bytes: usize,
    note_bytes: usize,
}

impl<'a> Reader<'a> {
    fn spend(&mut self, text_bytes: usize) -> bool {
        let left = self.type_bytes.checked_sub(NODE_BYTES + text_bytes);
        self.type_bytes = left.unwrap_or(self.type_bytes);
        left.is_some()
    }

    fn define(&mut self, schema: Subschema<'a>, hint: &str) -> Type {
        if let Some(&index) = self.known.get(&schema.place()) {
            return Type::Named(index);
        }
        if self.known.len() == MAX_DEFINITIONS {
            return Type::Unknown;
        }
        let index = self.definitions.len();
        self.definitions.push(Definition { hint: hint.to_owned(), value: Type::Unknown });
        self.known.insert(schema.place(), index);
        self.pending.push_back((index, schema));
        Type::Named(index)
    }

    fn read(&mut self, schema: Option<Subschema<'a>>, depth: usize) -> Type {
        let Some(schema) = schema.filter(|_| depth < MAX_DEPTH && self.spend(0)) else {
            return Type::Unknown;
        };
        if schema.is_false() {
            return Type::never();
        }
        let depth = depth + 1;
        let mut parts = Vec::new();
        if let Some(target) = schema.target() {
            let hint = schema.at("$ref").as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
            parts.push(self.define(target, hint));
        }
        parts.extend(schema.list("allOf").map(|part| self.read(Some(part), depth)));
        for keyword in ["anyOf", "oneOf"] {
            let options: Vec<_> = schema.list(keyword).map(|option| self.read(Some(option), depth)).collect();
            parts.extend((!options.is_empty()).then(|| Type::union(options)));
        }
        parts.retain(|part| *part != Type::Unknown);
        let own = self.constants(schema, depth).unwrap_or_else(|| self.kinds(schema, depth));
        // `Record<string, unknown> & T` would say no more than `T`, and hide misspelt fields.
        let is_any_object = matches!(&own, Type::Object { fields, rest: Some(rest) }
            if fields.is_empty() && **rest == Type::Unknown);
        if parts.is_empty() || !is_any_object {
            parts.insert(0, own);
        }
        let whole = Type::intersection(parts);
        if schema.at("nullable") == true { Type::union(vec![whole, Type::atom("null")]) } else { whole }
    }

    /// `None` if the schema lists no values, or too many.
    fn constants(&mut self, schema: Subschema<'_>, depth: usize) -> Option<Type> {
        let only = schema.get("const");
        let values = only.into_iter().chain(schema.at("enum").items().take_while(|_| only.is_none()));
        let before = self.type_bytes;
        let options: Option<Vec<_>> = values.map(|value| self.literal(value, depth)).collect();
        if options.is_none() {
            // Half comes back: later fields keep their types, and retries stay bounded.
            self.type_bytes = self.type_bytes.midpoint(before);
        }
        options.filter(|options| !options.is_empty()).map(Type::union)
    }

    fn literal(&mut self, value: JsonNode<'_>, depth: usize) -> Option<Type> {
        let bytes = match value.kind() {
            JsonKind::String => value.as_str()?.len(),
            JsonKind::Number => value.view().text().len(),
            _ => 0,
        };
        if depth > MAX_DEPTH || !self.spend(bytes) {
            return None;
        }
        Some(match value.kind() {
            JsonKind::String => Type::Atom(syntax::string(value.as_str()?)),
            JsonKind::Array => {
                let items = value.items().map(|item| self.literal(item, depth + 1)).collect::<Option<_>>()?;
                Type::Tuple { items, required: value.len(), rest: None }
            }
            JsonKind::Object => {
                let fields = value.fields().map(|(name, value)| {
                    let value = self.spend(name.len()).then(|| self.literal(value, depth + 1))??;
                    Some(Field { name: name.to_owned(), note: String::new(), is_required: true, value })
                });
                Type::Object { fields: fields.collect::<Option<_>>()?, rest: None }
            }
            _ => Type::Atom(syntax::scalar(value.view())),
        })
    }

    fn kinds(&mut self, schema: Subschema<'a>, depth: usize) -> Type {
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
        let kinds = match TYPE_NAMES.into_iter().filter(|kind| schema.has_type(kind)).collect::<Vec<_>>() {
            kinds if !kinds.is_empty() => kinds,
            _ if has(&["properties", "additionalProperties", "patternProperties"]) => vec!["object"],
            _ if has(&["items", "prefixItems"]) => vec!["array"],
            _ if schema.required().next().is_some() => vec!["object"],
            _ => return Type::Unknown,
        };
        let options = kinds.into_iter().map(|kind| match kind {
            "object" => self.object(schema, depth),
            "array" => self.array(schema, depth),
            "integer" => Type::atom("number"),
            keyword => Type::atom(keyword),
        });
        Type::union(options.collect())
    }

    fn array(&mut self, schema: Subschema<'a>, depth: usize) -> Type {
        let prefix = schema.tuple_len();
        let rest = schema.item(prefix);
        if prefix == 0 {
            return Type::Array(Box::new(self.read(rest, depth)));
        }
        let items: Option<Vec<_>> =
            (0..prefix).map(|index| self.spend(0).then(|| self.read(schema.item(index), depth))).collect();
        let Some(items) = items else { return Type::Array(Box::default()) };
        let count = |keyword: &str| schema.at(keyword).as_f64().map(|count| count as usize);
        let is_closed =
            rest.is_some_and(|rest| rest.is_false()) || count("maxItems").is_some_and(|most| most <= prefix);
        let rest = (!is_closed).then(|| Box::new(self.read(rest, depth)));
        Type::Tuple { items, required: count("minItems").unwrap_or(0), rest }
    }

    /// Its fields are in their author's order.
    fn object(&mut self, schema: Subschema<'a>, depth: usize) -> Type {
        let required: HashSet<_> = schema.required().collect();
        let described = schema.named("properties").map(|(name, property)| (name, Some(property)));
        let mut seen = HashSet::new();
        let undescribed = schema
            .required()
            .filter(|name| schema.at("properties").get(name).is_none() && seen.insert(*name));
        let mut fields = Vec::new();
        for (name, property) in described.chain(undescribed.map(|name| (name, None))) {
            if !self.spend(name.len()) {
                return Type::Object { fields, rest: Some(Box::default()) };
            }
            let note = property.map(|property| self.note(property)).unwrap_or_default();
            let value = self.read(property, depth);
            fields.push(Field { name: name.to_owned(), note, is_required: required.contains(name), value });
        }

        let patterns = schema.named("patternProperties").map(|(_, pattern)| pattern);
        let others = patterns.chain(schema.child("additionalProperties")).filter(|other| !other.is_false());
        let others: Vec<_> = others.collect();
        let rest = if others.is_empty() {
            (!schema.at("properties").is_object()
                && fields.is_empty()
                && schema.at("additionalProperties") != false)
                .then_some(Type::Unknown)
        } else if fields.is_empty() {
            Some(Type::union(others.into_iter().map(|other| self.read(Some(other), depth)).collect()))
        } else {
            // TypeScript holds the named fields to the index signature too.
            Some(Type::Unknown)
        };
        Type::Object { fields, rest: rest.map(Box::new) }
    }

    /// A field's comment: its description, or that of what it refers to or holds, and the noted keywords.
    fn note(&mut self, schema: Subschema<'a>) -> String {
        if self.note_bytes == 0 {
            return String::new();
        }
        let sources = [Some(schema), schema.target(), schema.list("anyOf").next(), schema.child("items")];
        let description =
            sources.into_iter().flatten().find_map(|it| it.keywords().at("description").as_str());
        let mut note = syntax::shortened(description.unwrap_or_default(), MAX_NOTE_BYTES);
        for keyword in NOTED {
            let value = schema.at(keyword);
            let value = match (value.as_str(), value.kind()) {
                (Some(text), _) => syntax::string(&syntax::shortened(text, MAX_NOTE_BYTES)),
                (_, JsonKind::Bool | JsonKind::Number) => {
                    syntax::shortened(value.view().text(), MAX_NOTE_BYTES)
                }
                _ => continue,
            };
            note += &format!(" @{keyword} {value}");
        }
        self.note_bytes = self.note_bytes.saturating_sub(note.len());
        note
    }
}
