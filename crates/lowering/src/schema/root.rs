//! APIs want a plain object at a schema's root.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::add_note;

const MERGED: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];
const REFUSED: [&str; 3] = ["enum", "const", "not"];
/// Branches past these limits only loosen the result, so references that loop or multiply end quickly.
const MAX_DEPTH: usize = 16;
const MAX_BRANCHES: usize = 1024;

/// Replaces the root's unions by one object with the properties of all their branches.
pub(super) fn flatten(root: &mut Map<String, Value>, original: &Value) {
    root.retain(|keyword, _| !REFUSED.contains(&keyword.as_str()));
    if !MERGED.iter().any(|keyword| root.contains_key(*keyword)) {
        return;
    }
    root.retain(|keyword, _| !MERGED.contains(&keyword.as_str()));
    let mut merge =
        Merge { original, properties: BTreeMap::new(), seen: HashSet::new(), notes: Vec::new(), visits: 0 };
    let required = merge.visit(original, 0);
    let properties = merge.properties.into_iter().map(|(name, forms)| match forms[..] {
        [only] => (name.to_owned(), only.clone()),
        _ => (name.to_owned(), json!({"anyOf": forms})),
    });
    root.insert("properties".into(), properties.collect::<Map<_, _>>().into());
    if !required.is_empty() {
        root.insert("required".into(), json!(required));
    }
    merge.notes.iter().for_each(|note| add_note(root, note));
}

struct Merge<'a> {
    original: &'a Value,
    /// Each property, with the distinct schemas that branches give it.
    properties: BTreeMap<&'a str, Vec<&'a Value>>,
    seen: HashSet<(&'a str, &'a Value)>,
    notes: Vec<String>,
    visits: usize,
}

impl<'a> Merge<'a> {
    /// Collects a schema's properties, and gives those that it requires whichever branch applies.
    fn visit(&mut self, schema: &'a Value, depth: usize) -> BTreeSet<&'a str> {
        self.visits += 1;
        if depth > MAX_DEPTH || self.visits > MAX_BRANCHES {
            return BTreeSet::new();
        }
        for (name, form) in schema["properties"].as_object().into_iter().flatten() {
            // The root's own form holds in every branch.
            let settled = depth > 0 && self.original["properties"].get(name).is_some();
            if !settled && self.seen.insert((name, form)) {
                self.properties.entry(name).or_default().push(form);
            }
        }
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let mut required: BTreeSet<_> = list("required").filter_map(Value::as_str).collect();
        let original = self.original;
        let target = schema["$ref"].as_str().and_then(|path| original.pointer(path.strip_prefix('#')?));
        for part in target.into_iter().chain(list("allOf")) {
            required.extend(self.visit(part, depth + 1));
        }
        for (keyword, how_many) in [("anyOf", "at least"), ("oneOf", "exactly")] {
            let branches: Vec<_> = list(keyword).map(|branch| self.visit(branch, depth + 1)).collect();
            let common = branches.iter().cloned().reduce(|a, b| &a & &b).unwrap_or_default();
            if branches.iter().any(|branch| *branch != common) {
                self.notes
                    .push(format!("Give {how_many} one of these sets of properties: {}.", json!(branches)));
            }
            required.extend(common);
        }
        required
    }
}
