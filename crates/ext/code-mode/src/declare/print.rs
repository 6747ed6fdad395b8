//! From types to text. A definition that is used once stands in place, and any other gets a name.

use std::collections::{HashSet, VecDeque};

use super::syntax;
use super::types::{Definition, Field, MAX_DEPTH, Type};

const MAX_HINT_CHARS: usize = 40;
/// A keyword or literal up to this long is repeated, not named.
const SHORT_ATOM_BYTES: usize = 16;

pub(super) struct Printer<'a> {
    prefix: String,
    definitions: &'a [Definition],
    uses: Vec<usize>,
    names: Vec<Option<String>>,
    taken: HashSet<String>,
    undeclared: VecDeque<(usize, String)>,
}

/// The operator that a type stands under, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Under {
    Union,
    Intersection,
    Suffix,
}

impl<'a> Printer<'a> {
    pub(super) fn new(script_name: &str, definitions: &'a [Definition], roots: [&Type; 2]) -> Self {
        let mut uses = vec![0; definitions.len()];
        let mut pending = roots.to_vec();
        while let Some(value) = pending.pop() {
            pending.extend(value.children());
            if let Type::Named(index) = *value {
                uses[index] += 1;
                pending.extend((uses[index] == 1).then_some(&definitions[index].value));
            }
        }
        Self {
            prefix: syntax::identifier(script_name),
            definitions,
            uses,
            names: vec![None; definitions.len()],
            taken: HashSet::new(),
            undeclared: VecDeque::new(),
        }
    }

    pub(super) fn print(&mut self, value: &Type) -> String {
        self.text(value, Under::Union, 0)
    }

    /// An alias for each name that has been printed.
    pub(super) fn named_types(mut self) -> String {
        let mut text = String::new();
        while let Some((index, name)) = self.undeclared.pop_front() {
            text += &format!("type {name} = {};\n", self.print(&self.definitions[index].value));
        }
        text
    }

    fn text(&mut self, value: &Type, under: Under, depth: usize) -> String {
        let depth = depth + 1;
        match value {
            Type::Unknown => "unknown".to_owned(),
            Type::Atom(text) => text.clone(),
            Type::Named(index) => match &self.definitions[*index].value {
                Type::Atom(text) if text.len() <= SHORT_ATOM_BYTES => text.clone(),
                value if self.uses[*index] == 1 && depth < MAX_DEPTH => self.text(value, under, depth),
                _ => self.name(*index),
            },
            Type::Array(item) => self.text(item, Under::Suffix, depth) + "[]",
            Type::Tuple { items, required, rest } => {
                let mut parts = Vec::new();
                for (position, item) in items.iter().enumerate() {
                    let (under, mark) =
                        if position < *required { (Under::Union, "") } else { (Under::Suffix, "?") };
                    parts.push(self.text(item, under, depth) + mark);
                }
                parts.extend(
                    rest.iter().map(|rest| format!("...{}[]", self.text(rest, Under::Suffix, depth))),
                );
                format!("[{}]", parts.join(", "))
            }
            Type::Object { fields, rest } => self.object(fields, rest.as_deref(), depth),
            Type::Union(options) => self.joined(options, Under::Union, under, depth),
            Type::Intersection(parts) => self.joined(parts, Under::Intersection, under, depth),
        }
    }

    fn joined(&mut self, parts: &[Type], operator: Under, under: Under, depth: usize) -> String {
        let parts: Vec<_> = parts.iter().map(|part| self.text(part, operator, depth)).collect();
        let text = parts.join(if operator == Under::Union { " | " } else { " & " });
        if under > operator { format!("({text})") } else { text }
    }

    fn object(&mut self, fields: &[Field], rest: Option<&Type>, depth: usize) -> String {
        match (fields, rest) {
            ([], None) => return "{}".to_owned(),
            // Any other `Record` could hold its own alias, which only an index signature may.
            ([], Some(Type::Unknown)) => return "Record<string, unknown>".to_owned(),
            _ => {}
        }
        let (mut members, mut has_comments) = (Vec::new(), false);
        for field in fields {
            let comment = syntax::comment(&field.note);
            has_comments |= !comment.is_empty();
            let (gap, mark) =
                (if comment.is_empty() { "" } else { " " }, if field.is_required { "" } else { "?" });
            let value = self.text(&field.value, Under::Union, depth);
            members.push(format!("{comment}{gap}{}{mark}: {value}", syntax::key(&field.name)));
        }
        members.extend(rest.map(|rest| format!("[key: string]: {}", self.text(rest, Under::Union, depth))));
        if has_comments {
            format!("{{\n{};\n}}", members.join(";\n"))
        } else {
            format!("{{ {} }}", members.join("; "))
        }
    }

    /// `tool$Hint`. A hint has no `$`, so the last one divides the name and tools cannot collide.
    fn name(&mut self, index: usize) -> String {
        if let Some(name) = &self.names[index] {
            return name.clone();
        }
        let letters =
            self.definitions[index].hint.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_');
        let stem = format!("{}${}", self.prefix, letters.take(MAX_HINT_CHARS).collect::<String>());
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{stem}{number}");
        }
        self.names[index] = Some(name.clone());
        self.undeclared.push_back((index, name.clone()));
        name
    }
}
