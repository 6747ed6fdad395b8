//! APIs take only a plain object at the root of a function's parameters.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use toolyard_protocol::{Json, JsonMap, JsonTree, Subschema};

use super::drafts::add_to_description;

const MERGED: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];
const REFUSED: [&str; 3] = ["enum", "const", "not"];
/// Branches past this depth only loosen the result.
const MAX_DEPTH: usize = 16;
/// The most alternatives that a description spells out.
const MAX_FORMS: usize = 16;
/// Each reference copies the names that its target requires. Past this many bytes of copies, the result is looser.
const MAX_COPIED_BYTES: usize = 4 << 20;

/// A root with the properties of all its branches in place of its unions, which accepts all that `whole` does.
/// `None` if the root is plain already.
pub fn flatten_root(whole: &JsonTree) -> Option<JsonMap> {
    let is_refused = |keyword: &str| MERGED.contains(&keyword) || REFUSED.contains(&keyword);
    let mut flat =
        whole.as_object().filter(|root| root.iter().any(|(keyword, _)| is_refused(keyword)))?.clone();
    let has_branches = MERGED.iter().any(|keyword| flat.has(keyword));
    flat.retain(|keyword, _| !is_refused(keyword));
    if !has_branches {
        return Some(flat);
    }
    flat.remove("unevaluatedProperties");
    let root = Subschema::root(whole);
    let mut merge =
        Merge { root, properties: IndexMap::new(), visited: HashMap::new(), notes: Vec::new(), copied: 0 };
    let required = merge.visit(root, 0);
    let properties = merge.properties.into_iter().map(|(name, forms)| match forms.first() {
        Some((_, only)) if forms.len() == 1 => (name, JsonTree::clone(only)),
        _ => (name, JsonMap::from_iter([("anyOf", JsonTree::from_iter(forms.into_values()))]).into()),
    });
    flat.insert("properties", JsonMap::from_iter(properties));
    if !required.is_empty() {
        flat.insert("required", JsonTree::from_iter(required));
    }
    merge.notes.iter().for_each(|note| add_to_description(&mut flat, note));
    Some(flat)
}

struct Merge<'a> {
    root: Subschema<'a>,
    /// Each property, with the distinct schemas that branches give it.
    properties: IndexMap<&'a str, IndexMap<Json, &'a JsonTree>>,
    /// What each place requires, so that references that loop or multiply end quickly.
    visited: HashMap<usize, BTreeSet<&'a str>>,
    notes: Vec<String>,
    copied: usize,
}

impl<'a> Merge<'a> {
    /// Collects a schema's properties, and gives those that it requires whichever branch applies.
    fn visit(&mut self, schema: Subschema<'a>, depth: usize) -> BTreeSet<&'a str> {
        if depth > MAX_DEPTH || self.visited.contains_key(&schema.place()) {
            return self.required_at(schema);
        }
        self.visited.insert(schema.place(), BTreeSet::new());
        for (name, form) in schema.named("properties") {
            // The root's own form holds in every branch.
            if depth == 0 || self.root["properties"].get(name).is_none() {
                self.properties.entry(name).or_default().insert(form.keywords().into(), form.keywords());
            }
        }
        let mut required: BTreeSet<_> = schema.required().collect();
        for part in schema.target().into_iter().chain(schema.list("allOf")) {
            required.extend(self.visit(part, depth + 1));
        }
        for (keyword, how_many) in [("anyOf", "at least"), ("oneOf", "exactly")] {
            let (mut common, mut forms) = (None::<BTreeSet<_>>, Vec::new());
            for branch in schema.list(keyword) {
                let names = self.visit(branch, depth + 1);
                common = Some(common.map_or_else(|| names.clone(), |common| &common & &names));
                if forms.len() <= MAX_FORMS && !forms.contains(&names) {
                    forms.push(names);
                }
            }
            let has_room = self.notes.len() < MAX_FORMS && self.copied <= MAX_COPIED_BYTES;
            if has_room && (2..=MAX_FORMS).contains(&forms.len()) {
                let sets = Json::array(forms.into_iter().map(Json::array));
                self.notes.push(format!("Give {how_many} one of these sets of properties: {sets}."));
            }
            required.extend(common.unwrap_or_default());
        }
        self.visited.insert(schema.place(), required);
        self.required_at(schema)
    }

    fn required_at(&mut self, schema: Subschema<'a>) -> BTreeSet<&'a str> {
        let known = self.visited.get(&schema.place()).filter(|_| self.copied <= MAX_COPIED_BYTES);
        let names = known.cloned().unwrap_or_default();
        self.copied += names.iter().map(|name| name.len() + size_of::<&str>()).sum::<usize>();
        names
    }
}
